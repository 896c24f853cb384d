// Rearranges a training plan so that more of it can run in chains.
#pragma once

#include <vector>

#include "runtime/plan/plan.h"

namespace convlet {

/// Moves the steps that no gradient waits for, such as running means and the loss, to the end.
void defer_bookkeeping(std::vector<Step>& steps, int value_count);

/// The backward pass needs batch norm's input in any case. So it computes the output again,
/// which is quicker than fetching it. The copies get new locations.
void recompute_normalized(std::vector<Step>& steps, std::vector<Location>& locations,
                          int least_size);

}  // namespace convlet
