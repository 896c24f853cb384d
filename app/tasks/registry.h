#pragma once

#include "app/tasks/task.h"

namespace convlet {

/// The task of a model file, a checkpoint or an ONNX file that does not name one.
constexpr ObjectiveKind default_objective = ObjectiveKind::classification;

const Task& task_of(ObjectiveKind kind);

}  // namespace convlet
