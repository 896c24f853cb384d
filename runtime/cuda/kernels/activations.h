#pragma once

#include "convlet/core/op_parts.h"
#include "runtime/cuda/kernels/portable.h"

namespace convlet::cuda {

CONVLET_DEVICE float sigmoid(float x) { return 1 / (1 + exponential(-x)); }
CONVLET_DEVICE float normal_density(float x) { return 0.39894228F * exponential(-0.5F * x * x); }

/// Abramowitz and Stegun, formula 26.2.17. Its error is below 7.5e-8.
CONVLET_DEVICE float normal_cdf(float x) {
  const float t = 1 / (1 + 0.2316419F * (x < 0 ? -x : x));
  const float tail =
      normal_density(x) * t *
      (0.319381530F +
       t * (-0.356563782F + t * (1.781477937F + t * (-1.821255978F + t * 1.330274429F))));
  return x < 0 ? tail : 1 - tail;
}

struct AnyActivation {
  bool present = false;
  Activation kind{};
  float alpha = 0;

  CONVLET_DEVICE float operator()(float v) const {
    if (!present) return v;
    switch (kind) {
      case Activation::relu: return Clamp{true, false}(v);
      case Activation::relu6: return Clamp{true, true}(v);
      case Activation::leaky_relu: return v > 0 ? v : alpha * v;
      case Activation::gelu: return v * normal_cdf(v);
      case Activation::silu: return v * sigmoid(v);
      case Activation::tanh: return 2 * sigmoid(2 * v) - 1;
      case Activation::hardswish: return v * Clamp{true, true}(v + 3) / 6;
      case Activation::hardsigmoid: return Clamp{true, true}(v + 3) / 6;
      case Activation::elu: return v > 0 ? v : alpha * (exponential(v) - 1);
      case Activation::sigmoid: break;
    }
    return sigmoid(v);
  }

  /// From y or x, as slope_uses_output says. For relu and relu6 either will do.
  CONVLET_DEVICE float slope(float v) const {
    if (!present) return 1;
    switch (kind) {
      case Activation::relu: return v > 0 ? 1 : 0;
      case Activation::relu6: return v > 0 && v < 6 ? 1 : 0;
      case Activation::leaky_relu: return v > 0 ? 1 : alpha;
      case Activation::gelu: return normal_cdf(v) + v * normal_density(v);
      case Activation::silu: return sigmoid(v) * (1 + v * (1 - sigmoid(v)));
      case Activation::tanh: return 1 - v * v;
      case Activation::hardswish: return v <= -3 ? 0 : v < 3 ? v / 3 + 0.5F : 1;
      case Activation::hardsigmoid: return v > -3 && v < 3 ? 1.0F / 6 : 0;
      case Activation::elu: return v > 0 ? 1 : alpha * exponential(v);
      case Activation::sigmoid: break;
    }
    return v * (1 - v);
  }
};

}  // namespace convlet::cuda
