// HiResCAM (Draelos and Carin, 2020). With A a layer's result and y a class's logit:
//
//   map[pixel] = relu(Σ over channels c of A[pixel, c] · ∂y/∂A[pixel, c])
//
// Behind global average pooling the gradient is the same at every pixel, and this equals Grad-CAM.
// Behind a flatten it is not, and Grad-CAM's mean over the pixels would cancel it.
#pragma once

#include <span>
#include <string>

#include "app/model/model_state.h"
#include "app/samples/picture.h"
#include "convlet/heatmap.h"
#include "model/batches.h"

namespace convlet {

/// The last layer whose result has a height and a width, after some weights. Empty if there is
/// none.
std::string last_spatial_layer(const ModelState& model);

/// Fills the maps of `result`, which names the layer and has a class for each image. It must also
/// have each image's prediction.
void activation_maps(const ModelState& model, const Feed& images, const PredictOptions& options,
                     OpenDevice& open, Heatmaps& result);

/// Map number `index` in colour, over a displayable picture.
Picture with_heat(Picture picture, const Tensor& maps, std::size_t index);

}  // namespace convlet
