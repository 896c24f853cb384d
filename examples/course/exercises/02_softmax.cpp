// Exercise 2. docs/course/loss.md has all that you need.
// Check it with: examples/course/check 2
#include "../checks/softmax.h"

namespace exercise {  // NOLINTBEGIN(misc-use-internal-linkage)

inline void softmax(Tensor z, Tensor p) {
  // Your code goes here.
  not_written_yet(z, p);
}

}  // namespace exercise
// NOLINTEND(misc-use-internal-linkage)
