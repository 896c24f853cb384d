// Upsampling and its gradient. A thread gathers all the terms of one element.
#pragma once

#include "runtime/cuda/kernels/portable.h"
#include "runtime/graph/upsampling.h"

namespace convlet::cuda {

struct Upsampling {
  UpsampleAxis down, across;
};

struct Upsample {
  const float* x;
  float* y;
  Upsampling axes;
  Divisor height, width, channels;  // of y

  CONVLET_DEVICE void at(int i) const {
    const Divisor::Parts by_pixel = channels.divide(i);
    const auto [line, column] = width.divide(by_pixel.quotient);
    const auto [sample, row] = height.divide(line);
    const UpsampleAxis::Source down = axes.down.source(row), across = axes.across.source(column);
    const int top = sample * axes.down.input;
    const auto value = [&](int iy, int ix) {
      return x[((top + iy) * axes.across.input + ix) * channels.value() + by_pixel.remainder];
    };
    const auto mixed = [&](int ix) {
      return (1 - down.share) * value(down.low, ix) + down.share * value(down.high, ix);
    };
    y[i] = axes.down.bilinear
               ? (1 - across.share) * mixed(across.low) + across.share * mixed(across.high)
               : value(down.low, across.low);
  }
};

struct UpsampleGrad {
  const float* dy;
  float* dx;
  Upsampling axes;
  Divisor height, width, channels;  // of dx

  CONVLET_DEVICE void at(int i) const {
    const auto [pixel, c] = channels.divide(i);
    const auto [line, column] = width.divide(pixel);
    const auto [sample, row] = height.divide(line);
    const int top = sample * height.value() * axes.down.factor;
    const int dy_width = width.value() * axes.across.factor;
    const int left = axes.across.first_reader(column), right = axes.across.last_reader(column);
    const int bottom = axes.down.last_reader(row);
    float sum = 0;
    CONVLET_ROLLED
    for (int y = axes.down.first_reader(row); y <= bottom; ++y) {
      float of_line = 0;
      CONVLET_ROLLED
      for (int x = left; x <= right; ++x)
        of_line +=
            axes.across.share(column, x) * dy[((top + y) * dy_width + x) * channels.value() + c];
      sum += axes.down.share(row, y) * of_line;
    }
    dx[i] = sum;
  }
};

}  // namespace convlet::cuda
