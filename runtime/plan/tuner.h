#pragma once

#include <cstddef>
#include <vector>

#include "runtime/plan/device.h"

namespace convlet {

/// Puts the kernels whose workspace fits in the order of their measured times, fastest first. Times
/// are remembered from run to run. It allocates only what the step would need with that kernel.
void rank_by_time(const Problem& problem, std::vector<Kernel>& kernels, Device& device,
                  std::size_t workspace_limit);

}  // namespace convlet
