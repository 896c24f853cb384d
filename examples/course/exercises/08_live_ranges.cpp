// Exercise 8. docs/course/memory.md has all that you need.
// Check it with: examples/course/check 8
#include "../checks/live_ranges.h"

namespace exercise {  // NOLINTBEGIN(misc-use-internal-linkage)

inline std::vector<Block> live_ranges(const Graph& graph) {
  // Your code goes here.
  not_written_yet(graph);
}

}  // namespace exercise
// NOLINTEND(misc-use-internal-linkage)
