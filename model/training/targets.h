#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "convlet/train.h"

namespace convlet {

/// What the loss compares the probabilities with. It is PyTorch's cross_entropy with `weight` and
/// `label_smoothing`, which divides by the sum of the labels' weights.
class Targets {
 public:
  /// `labels` are those of all the training images.
  Targets(std::span<const std::int32_t> labels, int classes, const TrainOptions& options);

  /// A row for each label of a batch.
  std::vector<float> of(std::span<const std::int32_t> batch) const;

 private:
  std::vector<double> weights_;
  double smoothing_;
};

}  // namespace convlet
