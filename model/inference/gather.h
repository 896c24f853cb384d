#pragma once

#include "convlet/predict.h"
#include "model/model_state.h"
#include "runtime/engine/sharing.h"

namespace convlet {

/// From a result for this rank's share of `whole` images to the result for them all.
void gather(Team& team, int whole, const ModelState& model, int features, PredictResult& result);

}  // namespace convlet
