#include "model/training/targets.h"

#include <algorithm>

namespace convlet {

Targets::Targets(std::span<const std::int32_t> labels, int classes, const TrainOptions& options)
    : weights_(classes, 1), smoothing_(options.label_smoothing) {
  if (options.class_weights == ClassWeights::none) return;
  std::ranges::fill(weights_, 0);
  for (const std::int32_t label : labels) ++weights_[label];
  for (double& weight : weights_) weight = weight > 0 ? 1 / weight : 0;
}

std::vector<float> Targets::of(std::span<const std::int32_t> batch) const {
  double mean_weight = 0;
  for (const std::int32_t label : batch) mean_weight += weights_[label];
  mean_weight /= static_cast<double>(batch.size());

  const int classes = static_cast<int>(weights_.size());
  std::vector<float> targets;
  targets.reserve(batch.size() * classes);
  for (const std::int32_t label : batch)
    for (int c = 0; c < classes; ++c)
      targets.push_back(static_cast<float>(
          weights_[c] / mean_weight * ((c == label ? 1 - smoothing_ : 0) + smoothing_ / classes)));
  return targets;
}

}  // namespace convlet
