// The check of place_in_arena. Any placement is accepted that is safe, and that reuses memory.
#pragma once

#include "exercise.h"

namespace checks {

using Blocks = std::vector<tiny::Block>;

inline std::string describe(const Blocks& blocks, std::size_t i) {
  return text("block ", i, " (steps ", blocks[i].first, " to ", blocks[i].last, ", ",
              blocks[i].size, " floats at offset ", blocks[i].offset, ')');
}

/// Returns the size of the arena.
inline int check_safety(int (*function)(Blocks&), const Blocks& given) {
  Blocks blocks = given;
  const int size = function(blocks);
  const auto same = [](const tiny::Block& a, const tiny::Block& b) {
    return a.size == b.size && a.first == b.first && a.last == b.last;
  };
  if (!std::ranges::equal(blocks, given, same))
    fail(
        "you reordered or changed the blocks. Set only their offsets, and sort pointers or "
        "indices.");
  if (std::ranges::count(blocks, 0, &tiny::Block::offset) == std::ssize(blocks))
    fail(
        "every offset is 0. Either you set them in copies of the blocks, or you forgot that a "
        "block is still live in its last step.");
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const tiny::Block& a = blocks[i];
    if (a.offset < 0 || a.offset + a.size > size)
      fail(describe(blocks, i), " lies outside the arena, whose size you returned as ", size, '.');
    for (std::size_t j = 0; j < i; ++j) {
      const tiny::Block& b = blocks[j];
      const int from = std::max(a.first, b.first), to = std::min(a.last, b.last);
      if (from > to ||
          std::max(a.offset, b.offset) >= std::min(a.offset + a.size, b.offset + b.size))
        continue;
      fail(describe(blocks, j), " and ", describe(blocks, i), " overlap in step ", from, ".\n  ",
           a.last == b.first || b.last == a.first
               ? "A block is still live in its last step."
               : "Two blocks conflict if a.first <= b.last && b.first <= a.last. Go through the "
                 "conflicting blocks in the order of their offsets, never "
                 "move the new block down, and stop only if its offset + size is at most "
                 "the next one's offset.");
    }
  }
  return size;
}

inline void check_reuse(int (*function)(Blocks&), const Blocks& blocks) {
  const int size = check_safety(function, blocks);
  std::map<int, int> live;
  int peak = 0;
  for (const tiny::Block& block : blocks)
    for (int step = block.first; step <= block.last; ++step)
      peak = std::max(peak, live[step] += block.size);
  if (size > peak + peak / 2)
    fail("your arena is safe, but it has ", size, " floats, and at most ", peak,
         " are live at once. Reuse the memory of dead blocks, also in gaps below live ones.");
}

inline void place_in_arena(int (*function)(Blocks&)) {
  situation = "a chain of 12 blocks of 10 floats, in which block i is live in steps i and i + 1.";
  Blocks chain;
  for (int i = 0; i < 12; ++i) chain.push_back({10, i, i + 1});
  check_reuse(function, chain);

  situation = "40 blocks with random sizes and live ranges.";
  for (std::uint64_t key = 0; key < 20; ++key) {
    const auto random = [&](int i, int end) {
      return static_cast<int>(end * tiny::uniform(key, i));
    };
    Blocks blocks;
    for (int i = 0; i < 120; i += 3)
      blocks.push_back({random(i, 50), random(i + 1, 30), random(i + 1, 30) + random(i + 2, 9)});
    check_safety(function, blocks);
  }

  situation = "the blocks of one training step of the whole network.";
  tiny::Model model;
  check_reuse(function, tiny::live_ranges(tiny::Trainer(model, 1).graph));
}

}  // namespace checks
