// Scaling a whole tensor to a norm of 1, in one block. It is for the update of one layer's weights.
#pragma once

#include "runtime/cuda/kernels/tree.h"

namespace convlet::cuda {

struct UnitNorm {
  const float* x;
  float* y;
  int size;
  float epsilon;

  CONVLET_DEVICE void run(int /*block*/) const {
    CONVLET_SHARED Sums<1> slots[block_threads];
    each_thread([&](int thread) {
      Sums<1> squares{};
      for (int i = thread; i < size; i += block_threads) squares.at[0] += x[i] * x[i];
      slots[thread] = squares;
    });
    add_by_halves(slots, 1);
    each_thread([&](int thread) {
      const float norm = square_root(slots[0].at[0]);
      const float scale = 1 / (norm < epsilon ? epsilon : norm);
      for (int i = thread; i < size; i += block_threads) y[i] = x[i] * scale;
    });
  }
};

}  // namespace convlet::cuda
