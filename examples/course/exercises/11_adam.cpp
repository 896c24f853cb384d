// Exercise 11. docs/course/training.md has all that you need.
// Check it with: examples/course/check 11
#include "../checks/adam.h"

namespace exercise {  // NOLINTBEGIN(misc-use-internal-linkage)

/// `step` counts from 1.
inline void adam(Tensor gradient, int step, float rate, Weight& weight) {
  // Your code goes here.
  not_written_yet(gradient, step, rate, weight);
}

}  // namespace exercise
// NOLINTEND(misc-use-internal-linkage)
