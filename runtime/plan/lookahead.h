#pragma once

#include <cstddef>

namespace convlet {

/// The memory that a thread's next strip will use. Compute-bound kernels prefetch it a little at a
/// time, so that it arrives while they work.
class Lookahead {
 public:
  /// These are inlined, so that the CPU's instruction sets share no code.
  [[gnu::always_inline]] bool empty() const { return first_ == count_; }

  /// Consumes the next `bytes` and returns their start. They may run past the end of a tensor. The
  /// lookahead must not be empty.
  [[gnu::always_inline]] const std::byte* take(std::ptrdiff_t bytes) {
    Stretch& stretch = stretches_[first_];
    const std::byte* const start = stretch.start;
    if (stretch.end - start > bytes)
      stretch.start += bytes;
    else
      ++first_;
    return start;
  }

  void add(const std::byte* start, std::size_t bytes) {
    if (count_ < most) stretches_[count_++] = {start, start + bytes};
  }

 private:
  struct Stretch {
    const std::byte* start;
    const std::byte* end;
  };
  static constexpr int most = 6;

  Stretch stretches_[most]{};
  int first_ = 0;
  int count_ = 0;
};

}  // namespace convlet
