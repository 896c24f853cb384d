#include "app/tasks/registry.h"

#include "app/tasks/classification/classification.h"
#include "app/tasks/multi_label/multi_label.h"
#include "app/tasks/regression/regression.h"
#include "runtime/system/fail.h"

namespace convlet {

const Task& task_of(ObjectiveKind kind) {
  switch (kind) {
    case ObjectiveKind::classification: return classification_task();
    case ObjectiveKind::multi_label: return multi_label_task();
    case ObjectiveKind::regression: return regression_task();
  }
  fail_option("objective", "there is no objective number {}", static_cast<int>(kind));
}

TargetFormat target_format(ObjectiveKind kind) { return task_of(kind).format; }

}  // namespace convlet
