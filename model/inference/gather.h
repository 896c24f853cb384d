#pragma once

#include "convlet/predict.h"
#include "runtime/engine/sharing.h"

namespace convlet {

/// From a result for this rank's share of `whole` images to the result for them all.
void gather(Team& team, int whole, int classes, int features, PredictResult& result);

}  // namespace convlet
