// Exercise 7. docs/course/graph.md has all that you need.
// Check it with: examples/course/check 7
#include "../checks/differentiate.h"

namespace exercise {  // NOLINTBEGIN(misc-use-internal-linkage)

/// Appends the backward pass from y, whose gradient is dy. Returns each value's gradient, or none.
inline std::vector<Value> differentiate(Graph& graph, Value y, Value dy) {
  // Your code goes here.
  not_written_yet(graph, y, dy);
}

}  // namespace exercise
// NOLINTEND(misc-use-internal-linkage)
