#pragma once

#include <vector>

#include "runtime/plan/plan.h"

namespace convlet {

/// The backward pass needs batch norm's input in any case. So it computes the output again,
/// which is quicker than fetching it. The copies get new locations.
void recompute_normalized(std::vector<Step>& steps, std::vector<Location>& locations,
                          int least_size);

}  // namespace convlet
