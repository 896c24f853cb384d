#pragma once

#include "runtime/cuda/kernels/portable.h"

namespace convlet::cuda {

/// Transposes each sample, seen as a matrix.
struct Transpose {
  const float* x;
  float* y;
  Divisor rows, columns;

  CONVLET_DEVICE void at(int i) const {
    const auto [line, row] = rows.divide(i);
    const auto [sample, column] = columns.divide(line);
    y[i] = x[(sample * rows.value() + row) * columns.value() + column];
  }
};

/// The same for large matrices. A square tile passes through shared memory, so that both reads and
/// writes coalesce.
struct TiledTranspose {
  static constexpr int side = 32;

  const float* x;
  float* y;
  int rows, columns;
  Divisor column_tiles, row_tiles;

  CONVLET_DEVICE void run(int block) const {
    CONVLET_SHARED float square[side][side + 1];  // the odd length avoids bank conflicts
    const Divisor::Parts by_column = column_tiles.divide(block);
    const Divisor::Parts by_row = row_tiles.divide(by_column.quotient);
    const int top = by_row.remainder * side, left = by_column.remainder * side;
    const int start = by_row.quotient * rows * columns;
    each_thread([&](int thread) {
      for (int r = thread / side, c = thread % side; r < side; r += block_threads / side)
        if (top + r < rows && left + c < columns)
          square[r][c] = x[start + (top + r) * columns + left + c];
    });
    each_thread([&](int thread) {
      for (int c = thread / side, r = thread % side; c < side; c += block_threads / side)
        if (top + r < rows && left + c < columns)
          y[start + (left + c) * rows + top + r] = square[r][c];
    });
  }
};

}  // namespace convlet::cuda
