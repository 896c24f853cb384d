#pragma once

#include "app/model/model_state.h"
#include "convlet/train.h"

namespace convlet {

TrainResult train(ModelState& model, const Dataset::Impl& data, const TrainOptions& asked);

}  // namespace convlet
