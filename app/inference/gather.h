#pragma once

#include "app/model/model_state.h"
#include "convlet/predict.h"
#include "runtime/engine/sharing.h"

namespace convlet {

/// Extends this rank's result for its share of `whole` images to the result for all of them.
void gather(ProcessGroup& processes, int whole, const ModelState& model, int features,
            PredictResult& result);

}  // namespace convlet
