#pragma once

#include <cstddef>
#include <span>

namespace convlet {

/// Memory that is needed from step `first` to step `last`, both included.
struct LiveRange {
  std::size_t bytes = 0;
  int first = 0;
  int last = 0;
  std::size_t offset = 0;
};

constexpr std::size_t arena_alignment = 256;

/// Gives offsets to the ranges so that two share bytes only if they never share a step.
/// Returns the size of the arena.
std::size_t place_in_arena(std::span<LiveRange> ranges);

}  // namespace convlet
