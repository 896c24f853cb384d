#pragma once

#include <utility>

#include "app/tasks/task.h"

namespace convlet {

/// One class for each image: softmax, cross-entropy and accuracy.
class Classification final : public Task {
 public:
  explicit Classification(Classes classes) : classes_(std::move(classes)) {}

  ObjectiveKind kind() const override { return ObjectiveKind::classification; }
  int outputs() const override { return static_cast<int>(classes_.names.size()); }
  bool ends_with_softmax() const override { return true; }
  const Loss& loss() const override { return cross_entropy; }
  Value link(Graph& graph, const Value& logits) const override;
  std::unique_ptr<Targets> targets(const Dataset::Impl& data, const Selection& training,
                                   const LossOptions& options) const override;

 private:
  Classes classes_;
};

/// The index among `classes` of each class of the data. Fails if one has none.
std::vector<int> class_indices(const Classes& classes, const Dataset::Impl& data);

/// A probability that underflowed must not make a mean infinite.
double log_probability(float probability);

}  // namespace convlet
