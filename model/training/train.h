#pragma once

#include "convlet/train.h"
#include "model/model_state.h"

namespace convlet {

TrainResult train(ModelState& model, const Dataset::Impl& data, const TrainOptions& asked);

}  // namespace convlet
