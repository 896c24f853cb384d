// Ops that join branches: multiply, concat and slice.
#pragma once

#include "runtime/cuda/kernels/portable.h"

namespace convlet::cuda {

struct Multiply {
  const float* a;
  const float* b;
  float* y;
  Divisor channels, pixels_per_factor;

  CONVLET_DEVICE void at(int i) const {
    const auto [pixel, c] = channels.divide(i);
    y[i] = a[i] * b[pixels_per_factor.divide(pixel).quotient * channels.value() + c];
  }
};

/// `count` channels of each pixel, between tensors that may have more.
struct CopyChannels {
  const float* from;
  float* to;
  int from_channels, to_channels;
  Divisor count;

  CONVLET_DEVICE void at(int i) const {
    const auto [pixel, c] = count.divide(i);
    to[pixel * to_channels + c] = from[pixel * from_channels + c];
  }
};

}  // namespace convlet::cuda
