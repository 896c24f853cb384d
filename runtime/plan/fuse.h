#pragma once

#include <functional>
#include <vector>

#include "runtime/plan/plan.h"

namespace convlet {

/// The one rule of fusion: a step is merged into those that read its result when the device
/// `offers` a kernel for each pair. The result between them is then never stored.
void fuse(std::vector<Step>& steps, const Graph& graph,
          const std::function<bool(const Problem&)>& offers);

}  // namespace convlet
