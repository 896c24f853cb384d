#pragma once

#include "runtime/cuda/kernels/portable.h"

namespace convlet::cuda {

struct Affine {
  float scale, shift;

  constexpr float operator()(float x) const { return x * scale + shift; }
};

/// Batch norm for one channel.
struct ChannelNorm {
  float mean, inverse_deviation, scale, bias;

  constexpr float operator()(float x) const { return (x - mean) * scale + bias; }
};

/// Any but the variance may be null.
struct Normalizer {
  const float* mean = nullptr;
  const float* variance = nullptr;
  const float* weight = nullptr;
  const float* bias = nullptr;
  float epsilon = 0;

  CONVLET_DEVICE ChannelNorm of(int c) const {
    const auto read = [c](const float* values) { return values != nullptr ? values[c] : 0; };
    const float inverse_deviation = 1 / square_root(variance[c] + epsilon);
    return {read(mean), inverse_deviation, read(weight) * inverse_deviation, read(bias)};
  }
};

}  // namespace convlet::cuda
