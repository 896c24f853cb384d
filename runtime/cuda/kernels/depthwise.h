// Convolution with one filter for each channel, where a tile of a product would be nearly empty.
// Neighbouring threads take neighbouring channels, so their loads of the images coalesce.
#pragma once

#include "runtime/cuda/kernels/conv_operands.h"

namespace convlet::cuda {

/// y from x, or `backward`, dx from dy. PatchGradient has the weights' gradient.
struct Depthwise {
  const float* from;
  const float* w;
  float* to;
  Sliding sliding;
  Divisor channels;
  bool backward;
  Epilogue epilogue;

  CONVLET_DEVICE void at(int i) const {
    const auto [pixel, c] = channels.divide(i);
    const int area = sliding.window.area();
    float sum = 0;
    for (int tap = 0; tap < area; ++tap) {
      const int other = backward ? sliding.target(pixel, tap) : sliding.source(pixel, tap);
      if (other >= 0) sum += from[other * channels.value() + c] * w[c * area + tap];
    }
    to[i] = epilogue.clamp(epilogue.of(c)(sum));
  }
};

}  // namespace convlet::cuda
