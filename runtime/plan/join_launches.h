#pragma once

#include "runtime/plan/plan.h"

namespace convlet {

/// On a GPU, a launch costs more than a small kernel does. This puts neighbouring steps whose
/// kernels allow it into one launch, moving them past each other where that helps.
void join_launches(Plan& plan);

}  // namespace convlet
