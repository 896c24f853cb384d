#pragma once

#include "app/model/model_state.h"
#include "convlet/predict.h"
#include "runtime/engine/sharing.h"

namespace convlet {

/// From a result for this rank's share of `whole` images to the result for them all.
void gather(ProcessGroup& processes, int whole, const ModelState& model, int features,
            PredictResult& result);

}  // namespace convlet
