#pragma once

#include "app/model/model_state.h"
#include "convlet/heatmap.h"

namespace convlet {

Heatmaps heatmaps(const ModelState& model, const Inputs& inputs, const PredictOptions& options,
                  const HeatmapOptions& wanted);

}  // namespace convlet
