// Exercise 3. docs/course/gradients.md has all that you need.
// Check it with: examples/course/check 3
#include "../checks/products.h"

namespace exercise {  // NOLINTBEGIN(misc-use-internal-linkage)

inline void dense_grad_weight(Tensor dy, Tensor x, Tensor dw) {
  // Your code goes here.
  not_written_yet(dy, x, dw);
}

}  // namespace exercise
// NOLINTEND(misc-use-internal-linkage)
