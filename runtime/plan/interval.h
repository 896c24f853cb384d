#pragma once

#include <algorithm>
#include <cstdint>

namespace convlet {

struct Interval {
  int first = 0;
  int end = 0;

  int size() const { return end - first; }
  bool operator==(const Interval&) const = default;
  /// The smallest interval that contains both.
  Interval with(const Interval& other) const {
    return size() == 0 ? other : Interval{std::min(first, other.first), std::max(end, other.end)};
  }
  /// One of `parts` near-equal parts of 0..count.
  static Interval part(int count, int part, int parts) {
    return {static_cast<int>(std::int64_t{count} * part / parts),
            static_cast<int>(std::int64_t{count} * (part + 1) / parts)};
  }
};

}  // namespace convlet
