// Layer norm and its gradient, with one thread for each row of channels.
#pragma once

#include "runtime/cuda/kernels/portable.h"

namespace convlet::cuda {

struct NormalizedRow {
  const float* x;
  float mean = 0;
  float scale = 0;

  CONVLET_DEVICE NormalizedRow(const float* row, int channels, float epsilon) : x(row) {
    float squares = 0;
    for (int c = 0; c < channels; ++c) mean += x[c];
    mean /= static_cast<float>(channels);
    for (int c = 0; c < channels; ++c) squares += (x[c] - mean) * (x[c] - mean);
    scale = 1 / square_root(squares / static_cast<float>(channels) + epsilon);
  }
  CONVLET_DEVICE float operator[](int c) const { return (x[c] - mean) * scale; }
};

struct LayerNorm {
  const float* x;
  float* y;
  int channels;
  float epsilon;

  CONVLET_DEVICE void at(int row) const {
    const NormalizedRow normalized(x + row * channels, channels, epsilon);
    for (int c = 0; c < channels; ++c) y[row * channels + c] = normalized[c];
  }
};

struct LayerNormGrad {
  const float* dy;
  const float* x;
  float* dx;
  int channels;
  float epsilon;

  CONVLET_DEVICE void at(int row) const {
    const int first = row * channels;
    const NormalizedRow y(x + first, channels, epsilon);
    float sum = 0, weighted = 0;
    for (int c = 0; c < channels; ++c) {
      sum += dy[first + c];
      weighted += dy[first + c] * y[c];
    }
    for (int c = 0; c < channels; ++c)
      dx[first + c] =
          (dy[first + c] - (sum + y[c] * weighted) / static_cast<float>(channels)) * y.scale;
  }
};

}  // namespace convlet::cuda
