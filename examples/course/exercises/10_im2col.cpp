// Exercise 10. docs/course/workspace.md has all that you need.
// Check it with: examples/course/check 10
#include "../checks/im2col.h"

namespace exercise {  // NOLINTBEGIN(misc-use-internal-linkage)

/// Copies each window of sample n to a row of `patches`, of shape {windows, height, width, x.c}.
inline void im2col(Tensor x, int n, Tensor patches) {
  // Your code goes here.
  not_written_yet(x, n, patches);
}

}  // namespace exercise
// NOLINTEND(misc-use-internal-linkage)
