#include "runtime/plan/arena.h"

#include <algorithm>
#include <vector>

#include "convlet/core/tensor_type.h"

namespace convlet {

// Largest first, each in the lowest gap that holds it. The best packing is NP-hard; this one is
// seldom far above the bytes that are alive at once.
std::size_t place_in_arena(std::span<LiveRange> ranges) {
  std::vector<LiveRange*> waiting;
  for (LiveRange& range : ranges)
    if (range.bytes > 0) waiting.push_back(&range);
  std::ranges::stable_sort(waiting, std::greater{}, &LiveRange::bytes);

  std::vector<const LiveRange*> placed;  // by offset
  std::size_t size = 0;
  for (LiveRange* range : waiting) {
    range->offset = 0;
    for (const LiveRange* other : placed) {
      if (other->last < range->first || range->last < other->first) continue;
      if (range->offset + range->bytes <= other->offset) break;
      range->offset =
          std::max(range->offset, round_up(other->offset + other->bytes, arena_alignment));
    }
    placed.insert(std::ranges::upper_bound(placed, range->offset, {}, &LiveRange::offset), range);
    size = std::max(size, range->offset + range->bytes);
  }
  return size;
}

}  // namespace convlet
