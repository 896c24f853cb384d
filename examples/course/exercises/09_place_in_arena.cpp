// Exercise 9. docs/course/memory.md has all that you need.
// Check it with: examples/course/check 9
#include "../checks/place_in_arena.h"

namespace exercise {  // NOLINTBEGIN(misc-use-internal-linkage)

/// Sets each block's offset, and returns the size of the arena.
inline int place_in_arena(std::vector<Block>& blocks) {
  // Your code goes here.
  not_written_yet(blocks);
}

}  // namespace exercise
// NOLINTEND(misc-use-internal-linkage)
