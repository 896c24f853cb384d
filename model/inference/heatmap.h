#pragma once

#include "convlet/heatmap.h"
#include "model/model_state.h"

namespace convlet {

Heatmaps heatmaps(const ModelState& model, const Inputs& inputs, const PredictOptions& options,
                  const HeatmapOptions& wanted);

}  // namespace convlet
