// A summary of the training images' penultimate features, for detecting out-of-distribution images.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "app/datasets/split.h"
#include "model/network_state.h"

namespace convlet {

/// Holds a sketch of some training images' features, quantized to bytes. More than `width` features
/// are reduced by a random-sign projection, which roughly preserves cosine distances.
struct FeatureSummary {
  int width = 0;
  std::vector<std::int8_t> sketches{};
  double limit = 0;  // the 95th percentile of the distance on the validation set

  using RowVisitor = std::function<void(std::span<const float>)>;

  /// Class-balanced samples of 512 to 4,096 images, to sketch and to set the limit with.
  static TrainingSplit samples_for(const Selection& training, const Selection& held_out,
                                   int classes);
  /// `read` passes the last features of each of some images to the visitor.
  static FeatureSummary of(const NetworkState& model, const TrainingSplit& samples,
                           const std::function<void(const Selection&, const RowVisitor&)>& read);

  /// The cosine distance to the fifth nearest sketch, from 0 to 2.
  double distance(std::span<const float> features) const;
};

}  // namespace convlet
