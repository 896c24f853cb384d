/// The options and result of Model::heatmaps: HiResCAM (Draelos and Carin, 2020).
#pragma once

#include <string>
#include <vector>

#include "convlet/predict.h"

namespace convlet {

struct HeatmapOptions {
  std::string class_name{};  ///< if empty, each image's predicted class, or the first target
  std::string layer{};       ///< if empty, the last whose result has a height and a width
};

struct Heatmaps {
  DeviceInfo device;
  std::string layer;
  std::vector<Prediction> predictions{};
  std::vector<int> classes{};  ///< that each map is for
  /// (images, height, width) at the layer's size, each with a peak of 1, or all 0. With MC dropout
  /// it is the mean over the passes.
  Tensor maps{};
  /// With MC dropout, the standard deviation over the passes, on the scale of `maps`.
  Tensor disagreement{};
  /// A row for each of the first `pictured` images: itself, its map, and any disagreement.
  std::string png{};
  std::size_t pictured = 0;
};

}  // namespace convlet
