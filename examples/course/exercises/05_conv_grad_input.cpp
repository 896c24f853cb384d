// Exercise 5. docs/course/convolution.md has all that you need.
// Check it with: examples/course/check 5
#include "../checks/products.h"

namespace exercise {  // NOLINTBEGIN(misc-use-internal-linkage)

inline void conv_grad_input(Tensor dy, Tensor w, Tensor dx) {
  // Your code goes here.
  not_written_yet(dy, w, dx);
}

}  // namespace exercise
// NOLINTEND(misc-use-internal-linkage)
