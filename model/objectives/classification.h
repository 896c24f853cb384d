#pragma once

#include <utility>

#include "model/objectives/objective.h"

namespace convlet {

/// One class for each image: softmax, cross-entropy and accuracy.
class Classification final : public Objective {
 public:
  explicit Classification(Classes classes) : classes_(std::move(classes)) {}

  ObjectiveKind kind() const override { return ObjectiveKind::classification; }
  int outputs() const override { return static_cast<int>(classes_.names.size()); }
  const Loss& loss() const override { return cross_entropy; }
  Value link(Graph& graph, const Value& logits) const override;
  std::unique_ptr<Targets> targets(const Dataset::Impl& data, const Selection& training,
                                   const LossOptions& options) const override;

 private:
  Classes classes_;
};

/// The index among `classes` of each class of the data. Fails if one has none.
std::vector<int> class_indices(const Classes& classes, const Dataset::Impl& data);

/// What PyTorch's cross_entropy compares with, given its `weight` and `label_smoothing`.
BatchTargets class_targets(std::span<const std::int32_t> labels, std::span<const double> weights,
                           double smoothing = 0);

/// A probability that underflowed must not make a mean infinite.
double log_probability(float probability);

}  // namespace convlet
