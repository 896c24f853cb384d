// Adding up a block's threads' sums in shared memory, by halves and so always in the same order.
#pragma once

#include "runtime/cuda/kernels/portable.h"

namespace convlet::cuda {

template <int Count>
struct Sums {
  float at[Count];

  CONVLET_DEVICE void operator+=(const Sums& more) {
    CONVLET_UNROLL
    for (int i = 0; i < Count; ++i) at[i] += more.at[i];
  }
};

/// Afterwards slot i, for i below `width`, holds the sum of slots i, i + width, i + 2·width and so
/// on. `width` is a power of two.
template <int Count>
CONVLET_DEVICE void add_by_halves(Sums<Count> (&slots)[block_threads], int width) {
  CONVLET_ROLLED
  for (int half = block_threads / 2; half >= width; half /= 2)
    each_thread([&](int thread) {
      if (thread < half) slots[thread] += slots[thread + half];
    });
}

constexpr int row_threads = 32;
constexpr int rows_per_block = block_threads / row_threads;

/// For each of the block's rows that is below `rows`, 32 threads share add(row, i, sums) for every
/// i below `length`. Each of them is then given the total, in use(row, its lane, sums).
template <int Count, class Add, class Use>
CONVLET_DEVICE void sum_along_rows(int length, int rows, const Add& add, const Use& use) {
  CONVLET_SHARED Sums<Count> slots[block_threads];
  each_thread([&](int thread) {
    const int row = thread / row_threads, lane = thread % row_threads;
    Sums<Count> sums{};
    for (int i = lane; i < length && row < rows; i += row_threads) add(row, i, sums);
    slots[lane * rows_per_block + row] = sums;
  });
  add_by_halves(slots, rows_per_block);
  each_thread([&](int thread) {
    if (const int row = thread / row_threads; row < rows)
      use(row, thread % row_threads, slots[row]);
  });
}

}  // namespace convlet::cuda
