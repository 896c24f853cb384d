// What a model remembers of its training images' last features, to tell images that are unlike
// them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "app/samples/selection.h"

namespace convlet {

/// It holds a sketch of each of some training images: its features as bytes, and folded into
/// `width` numbers with random signs if there are more, which keeps the angles between them.
struct FeatureSummary {
  int width = 0;
  std::vector<std::int8_t> sketches{};
  double limit = 0;  // the distance that 95% of held-out images stay within

  /// A larger model may keep more of each image's features.
  static FeatureSummary for_model(int features, std::size_t parameters);
  /// The images to add, or to find the limit with: some hundreds, from every class.
  static Selection sample_of(const Selection& images, int classes);

  void add(std::span<const float> features);
  /// The cosine distance to the fifth nearest sketch, from 0 to 2.
  double distance(std::span<const float> features) const;
  /// From the distances of held-out images. If those are too few, each sketch stands in for one.
  void set_limit(std::vector<double> distances);
};

}  // namespace convlet
