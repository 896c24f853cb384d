#pragma once

#include <vector>

#include "runtime/plan/plan.h"

namespace convlet {

/// Makes the backward pass recompute large batch norm outputs from their inputs, which it needs
/// anyway. That is faster than fetching them from memory. The copies get new locations.
void recompute_normalized(std::vector<Step>& steps, std::vector<Location>& locations,
                          int least_size);

}  // namespace convlet
