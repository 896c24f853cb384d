// Changes to a graph that leave every value as it was. A result that is new gets a new id, so
// whoever holds a Value from before still finds the same numbers in it.
#pragma once

#include "convlet/core/graph.h"

namespace convlet {

/// Computes maxpool(relu(x)) as relu(maxpool(x)). The result and its gradient are the same, but
/// relu has less to do, and the pool now follows the convolution, with which it can be fused.
/// The old relu stays, and the planner drops it unless its result is wanted.
void pool_before_relu(Graph& graph);

/// Returns these values as they are with dropout off. The nodes that depend on a dropout are
/// copied, and all the others are shared.
std::vector<Value> without_dropout(Graph& graph, std::vector<Value> values);

}  // namespace convlet
