#include "app/tasks/registry.h"

#include <algorithm>

#include "app/tasks/classification/classification.h"
#include "app/tasks/multi_label/multi_label.h"
#include "app/tasks/regression/regression.h"
#include "app/tasks/segmentation/segmentation.h"
#include "runtime/system/fail.h"

namespace convlet {

const Task& task_of(ObjectiveKind kind) {
  switch (kind) {
    case ObjectiveKind::classification: return classification_task();
    case ObjectiveKind::multi_label: return multi_label_task();
    case ObjectiveKind::regression: return regression_task();
    case ObjectiveKind::segmentation: return segmentation_task();
  }
  fail_option("objective", "there is no objective number {}", static_cast<int>(kind));
}

TargetFormat target_format(ObjectiveKind kind) { return task_of(kind).format; }

// These predictions come without a model, so this is the one place that infers a task from them.
Assessment assess_targets(std::span<const Prediction> predictions, std::span<const float> targets) {
  const std::size_t width = predictions.empty() ? 0
                                                : std::max(predictions[0].estimates.size(),
                                                           predictions[0].probabilities.size());
  if (width == 0 || targets.size() != predictions.size() * width)
    fail(
        "there are {} predictions of {} values, and {} targets; give a row for each, and at least "
        "one",
        predictions.size(), width, targets.size());
  for (const Prediction& prediction : predictions)
    if (prediction.estimates.size() != predictions[0].estimates.size() ||
        prediction.probabilities.size() != predictions[0].probabilities.size())
      fail("the predictions differ in their size; give what a single model predicted");
  const ObjectiveKind kind =
      predictions[0].estimates.empty() ? ObjectiveKind::multi_label : ObjectiveKind::regression;
  return task_of(kind).assess(predictions, {.values = {targets.begin(), targets.end()}});
}

}  // namespace convlet
