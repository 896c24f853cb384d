// Layer norm and its gradient, with 32 threads for each row of channels.
#pragma once

#include "runtime/cuda/kernels/tree.h"

namespace convlet::cuda {

/// If dy is null it writes y, and otherwise dx.
struct LayerNorm {
  const float* x;
  const float* dy;
  float* result;
  int rows, channels;
  float epsilon;

  CONVLET_DEVICE void run(int block) const {
    CONVLET_SHARED float means[rows_per_block];
    const int rows_left = rows - block * rows_per_block;
    const auto index = [&](int row, int c) {
      return (block * rows_per_block + row) * channels + c;
    };
    const float share = 1 / static_cast<float>(channels);
    sum_along_rows<1>(
        channels, rows_left, [&](int row, int c, Sums<1>& sum) { sum.at[0] += x[index(row, c)]; },
        [&](int row, int lane, const Sums<1>& sum) {
          if (lane == 0) means[row] = sum.at[0] * share;
        });
    sum_along_rows<3>(
        channels, rows_left,
        [&](int row, int c, Sums<3>& sums) {
          const float centred = x[index(row, c)] - means[row];
          const float gradient = dy != nullptr ? dy[index(row, c)] : 0;
          sums += {centred * centred, gradient, gradient * centred};
        },
        [&](int row, int lane, const Sums<3>& sums) {
          const auto [squares, gradients, weighted] = sums.at;
          const float scale = 1 / square_root(squares * share + epsilon);
          for (int c = lane; c < channels; c += row_threads) {
            const int i = index(row, c);
            const float y = (x[i] - means[row]) * scale;
            result[i] =
                dy == nullptr ? y : (dy[i] - (gradients + y * weighted * scale) * share) * scale;
          }
        });
  }
};

}  // namespace convlet::cuda
