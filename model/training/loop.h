#pragma once

#include "convlet/train.h"
#include "model/model_state.h"

namespace convlet {

/// One run of epochs, with its checkpoints and its test. It knows nothing of folds or head_first.
TrainResult run_epochs(ModelState& model, const Dataset::Impl& data, const TrainOptions& options);

}  // namespace convlet
