// Unfamiliar images made from familiar ones.
#pragma once

#include <span>

#include "app/analysis/sampler.h"

namespace convlet {

struct Rotation {
  static constexpr int angles = 12;
  static constexpr int degrees_apart = 15;

  int label = 0;
  Images images{};         // one for each angle
  PredictResult result{};  // with its samples
  std::size_t place = 0;   // of the image, among those that were evaluated
};

/// Turns a surely classed image of each of the first classes, and keeps the one that most loses its
/// class. A round digit would show nothing.
Rotation rotate_one(Sampler& sampler, int mc_samples, const Selection& images,
                    std::span<const int> labels, std::span<const Prediction> predictions);

/// Up to 500 of the images, each with its pixels in another order.
Images scramble_some(const Selection& images);

}  // namespace convlet
