#include <gmock/gmock.h>

#include "runtime/graph/random.h"
#include "runtime/plan/arena.h"

namespace convlet::test {
namespace {

TEST(Arena, LiveRangesThatMeetNeverOverlap) {
  RandomStream random(3, RandomStream::Purpose::weights, 0);
  const auto below = [&](int limit) { return static_cast<int>(random.uniform() * limit); };
  for (int round = 0; round < 50; ++round) {
    std::vector<LiveRange> ranges(30);
    for (LiveRange& range : ranges) {
      range = {static_cast<std::size_t>(1 + below(5000)), below(20)};
      range.last = range.first + below(6);
    }
    const std::size_t size = place_in_arena(ranges);
    for (const LiveRange& a : ranges) {
      ASSERT_EQ(a.offset % arena_alignment, 0);
      ASSERT_LE(a.offset + a.bytes, size);
      for (const LiveRange& b : ranges)
        ASSERT_TRUE(&a == &b || a.last < b.first || b.last < a.first ||
                    a.offset + a.bytes <= b.offset || b.offset + b.bytes <= a.offset);
    }
  }
}

TEST(Arena, AChainNeedsOnlyTwoBuffers) {
  std::vector<LiveRange> chain{{1024, 0, 1}, {1024, 1, 2}, {1024, 2, 3}, {1024, 3, 4}};
  EXPECT_EQ(place_in_arena(chain), 2048);
}

}  // namespace
}  // namespace convlet::test
