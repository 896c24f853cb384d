// Exercise 6. docs/course/pooling.md has all that you need.
// Check it with: examples/course/check 6
#include "../checks/maxpool_grad.h"

namespace exercise {  // NOLINTBEGIN(misc-use-internal-linkage)

inline void maxpool_grad(Tensor dy, Tensor x, Tensor dx) {
  // Your code goes here.
  not_written_yet(dy, x, dx);
}

}  // namespace exercise
// NOLINTEND(misc-use-internal-linkage)
