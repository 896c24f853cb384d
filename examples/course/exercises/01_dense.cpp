// Exercise 1. docs/course/tensors.md has all that you need.
// Check it with: examples/course/check 1
#include "../checks/products.h"

namespace exercise {  // NOLINTBEGIN(misc-use-internal-linkage)

inline void dense(Tensor x, Tensor w, Tensor y) {
  // Your code goes here.
  not_written_yet(x, w, y);
}

}  // namespace exercise
// NOLINTEND(misc-use-internal-linkage)
