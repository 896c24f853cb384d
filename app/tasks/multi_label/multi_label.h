#pragma once

#include <utility>

#include "app/tasks/task.h"

namespace convlet {

/// Any number of labels for each sample: a sigmoid and a binary cross-entropy for each.
class MultiLabel final : public Task {
 public:
  explicit MultiLabel(std::vector<std::string> labels) : labels_(std::move(labels)) {}

  ObjectiveKind kind() const override { return ObjectiveKind::multi_label; }
  int outputs() const override { return static_cast<int>(labels_.size()); }
  const char* outputs_are() const override { return "labels"; }
  const Loss& loss() const override { return binary_cross_entropy; }
  Value link(Graph& graph, const Value& logits) const override;
  std::unique_ptr<Targets> targets(const Dataset::Impl& data, const Selection& training,
                                   const LossOptions& options) const override;

 private:
  std::vector<std::string> labels_;
};

/// Of one label. As in scikit-learn, a float's last digit bounds how sure a prediction can be.
double log_loss(float probability, float truth);

}  // namespace convlet
