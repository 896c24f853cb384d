// Exercise 12. docs/course/uncertainty.md has all that you need.
// Check it with: examples/course/check 12
#include "../checks/summarize.h"

namespace exercise {  // NOLINTBEGIN(misc-use-internal-linkage)

inline Uncertainty summarize(const Passes& passes) {
  // Your code goes here.
  not_written_yet(passes);
}

}  // namespace exercise
// NOLINTEND(misc-use-internal-linkage)
