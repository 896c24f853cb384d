// Convolution with one filter for each channel, where a tile of a product would be nearly empty.
// Neighbouring threads take neighbouring channels, so their loads of the images coalesce.
#pragma once

#include "runtime/cuda/kernels/windows.h"

namespace convlet::cuda {

/// y from x, or `backward`, dx from dy.
struct Depthwise {
  const float* from;
  const float* w;
  float* to;
  Sliding sliding;
  Divisor channels;
  bool backward;

  CONVLET_DEVICE void at(int i) const {
    const auto [pixel, c] = channels.divide(i);
    const int area = sliding.window.area();
    float sum = 0;
    for (int tap = 0; tap < area; ++tap) {
      const int other = backward ? sliding.target(pixel, tap) : sliding.source(pixel, tap);
      if (other >= 0) sum += from[other * channels.value() + c] * w[c * area + tap];
    }
    to[i] = sum;
  }
};

/// A thread sums one weight's gradient over one band of pixels. Finish adds up the bands.
struct DepthwiseGradWeight {
  const float* dy;
  const float* x;
  float* sums;
  Sliding sliding;
  Divisor channels, area;
  int band_pixels, pixels;

  CONVLET_DEVICE void at(int i) const {
    const auto [line, c] = channels.divide(i);
    const auto [band, tap] = area.divide(line);
    float sum = 0;
    for (int pixel = band * band_pixels; pixel < (band + 1) * band_pixels && pixel < pixels;
         ++pixel)
      if (const int source = sliding.source(pixel, tap); source >= 0)
        sum += dy[pixel * channels.value() + c] * x[source * channels.value() + c];
    sums[(band * channels.value() + c) * area.value() + tap] = sum;
  }
};

}  // namespace convlet::cuda
