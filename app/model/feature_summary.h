// A summary of the training images' penultimate features, for detecting out-of-distribution images.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "app/samples/selection.h"

namespace convlet {

/// Holds a sketch of some training images' features, quantized to bytes. More than `width` features
/// are reduced by a random-sign projection, which roughly preserves cosine distances.
struct FeatureSummary {
  int width = 0;
  std::vector<std::int8_t> sketches{};
  double limit = 0;  // the 95th percentile of the distance on the validation set

  /// A larger model may keep more of each image's features.
  static FeatureSummary for_model(int features, std::size_t parameters);
  /// A class-balanced sample of 512 to 4,096 images, for `add` or for `set_limit`.
  static Selection sample_of(const Selection& images, int classes);

  void add(std::span<const float> features);
  /// The cosine distance to the fifth nearest sketch, from 0 to 2.
  double distance(std::span<const float> features) const;
  /// Takes the distances of held-out images. With under 20, leave-one-out distances are added.
  void set_limit(std::vector<double> distances);
};

}  // namespace convlet
