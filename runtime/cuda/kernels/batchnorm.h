// Batch norm and its gradients, with the activation or the pool that follows it.
#pragma once

#include "runtime/cuda/kernels/activations.h"
#include "runtime/cuda/kernels/column_sums.h"
#include "runtime/cuda/kernels/normalize.h"
#include "runtime/cuda/kernels/windows.h"

namespace convlet::cuda {

/// In one pass. Values are taken relative to a rough mean, or the variance would be the small
/// difference of two large sums.
struct Moments {
  static constexpr int count = 2;

  const float* x;
  float* mean;
  float* variance;
  int rows, columns;

  struct Column {
    int c;
    float rough_mean;
  };
  CONVLET_DEVICE Column column(int c) const {
    constexpr int probes = 7;
    float sum = 0;
    CONVLET_UNROLL
    for (int i = 0; i < probes; ++i)
      sum += x[smaller(i * (rows / probes + 1), rows - 1) * columns + c];
    return {c, sum * (1.0F / probes)};
  }
  CONVLET_DEVICE void add(Column column, int row, Sums<2>& sums) const {
    const float offset = x[row * columns + column.c] - column.rough_mean;
    sums += {offset, offset * offset};
  }
  CONVLET_DEVICE void finish(int /*band*/, int c, const Sums<2>& sums) const {
    const float offset = sums.at[0] / static_cast<float>(rows);
    mean[c] = column(c).rough_mean + offset;
    variance[c] = Clamp{true}(sums.at[1] / static_cast<float>(rows) - offset * offset);
  }
};

struct BatchNorm {
  const float* x;
  Normalizer normalize;
  float* y;
  Divisor channels;
  AnyActivation activation;

  CONVLET_DEVICE void at(int i) const {
    y[i] = activation(normalize.of(channels.divide(i).remainder)(x[i]));
  }
};

/// The gradient of batch norm's output, from that of a 2x2 max-pool or an activation after it.
struct NormGradient {
  const float* dy;
  const float* argmax;  // or null
  AnyActivation activation;
  Divisor height, width, channels;

  CONVLET_DEVICE float at(int pixel, int c, float normalized) const {
    if (argmax == nullptr) return dy[pixel * channels.value() + c] * activation.slope(normalized);
    const auto [line, x] = width.divide(pixel);
    const auto [image, y] = height.divide(line);
    const int down = height.value() / 2, across = width.value() / 2;
    if (y >= 2 * down || x >= 2 * across) return 0;
    return through_pool(dy, argmax,
                        ((image * down + (y >> 1)) * across + (x >> 1)) * channels.value() + c,
                        2 * (y & 1) + (x & 1));
  }
};

struct NormWeightGradients {
  static constexpr int count = 2;

  NormGradient gradient;
  const float* x;
  Normalizer normalize;
  float* dweight;
  float* dbias;

  struct Column {
    int c;
    ChannelNorm norm;
  };
  CONVLET_DEVICE Column column(int c) const { return {c, normalize.of(c)}; }
  CONVLET_DEVICE void add(const Column& column, int row, Sums<2>& sums) const {
    const float value = x[row * gradient.channels.value() + column.c];
    const float dy = gradient.at(row, column.c, column.norm(value));
    sums += {dy * (value - column.norm.mean), dy};
  }
  CONVLET_DEVICE void finish(int /*band*/, int c, const Sums<2>& sums) const {
    dweight[c] = sums.at[0] * normalize.of(c).inverse_deviation;
    dbias[c] = sums.at[1];
  }
};

struct BatchNormGradInput {
  NormGradient gradient;
  const float* x;  // null if the statistics were fixed
  Normalizer normalize;
  const float* dweight;
  const float* dbias;
  float* dx;
  float share;  // 1 / the number of values in a channel's statistics

  CONVLET_DEVICE void at(int i) const {
    const auto [pixel, c] = gradient.channels.divide(i);
    const ChannelNorm norm = normalize.of(c);
    const float value = x != nullptr ? x[i] : 0;
    const float through_statistics =
        x != nullptr
            ? share * (dbias[c] + (value - norm.mean) * norm.inverse_deviation * dweight[c])
            : 0;
    dx[i] = (gradient.at(pixel, c, norm(value)) - through_statistics) * norm.scale;
  }
};

}  // namespace convlet::cuda
