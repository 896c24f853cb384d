// Kernels with one thread for each element of the output, or for each sample.
// runtime/reference has the same formulas.
#pragma once

#include "runtime/cuda/kernels/portable.h"
#include "runtime/graph/random.h"

namespace convlet::cuda {

struct GatherImages {
  const std::uint8_t* images;
  const std::int32_t* indices;
  std::uint8_t* batch;
  Divisor image_size;

  CONVLET_DEVICE void at(int i) const {
    const auto [sample, byte] = image_size.divide(i);
    batch[i] = images[indices[sample] * image_size.value() + byte];
  }
};

struct ScalePixels {
  const void* pixels;
  const float* mean;
  const float* deviation;
  float* x;
  Divisor channels;
  int pixel_bytes;  // 4 for floats
  float white;

  CONVLET_DEVICE float pixel(int i) const {
    if (pixel_bytes == 1) return static_cast<const std::uint8_t*>(pixels)[i];
    if (pixel_bytes == 2) return static_cast<const std::uint16_t*>(pixels)[i];
    return static_cast<const float*>(pixels)[i];
  }
  CONVLET_DEVICE void at(int i) const {
    const int c = channels.divide(i).remainder;
    x[i] = (pixel(i) / white - mean[c]) / deviation[c];
  }
};

struct Add {
  const float* a;
  const float* b;
  float* y;
  float a_scale, b_scale;
  Clamp clamp;

  CONVLET_DEVICE void at(int i) const { y[i] = clamp(a_scale * a[i] + b_scale * b[i]); }
};

struct Scale {
  const float* x;
  const float* weight;
  const float* bias;  // or null
  float* y;
  Divisor channels;

  CONVLET_DEVICE void at(int i) const {
    const int c = channels.divide(i).remainder;
    y[i] = x[i] * weight[c] + (bias != nullptr ? bias[c] : 0);
  }
};

/// What batch norm's kernels know of the channels.
struct Normalizer {
  const float* mean;
  const float* variance;
  float epsilon;

  CONVLET_DEVICE float inverse_deviation(int c) const {
    return 1 / square_root(variance[c] + epsilon);
  }
  CONVLET_DEVICE float operator()(float x, int c) const {
    return (x - mean[c]) * inverse_deviation(c);
  }
};

/// Ends a convolution or a dense layer: adds up the parts that its sum was split into and the
/// bias, and applies what is fused.
struct Finish {
  const float* parts;
  int part_count, part_size;
  Divisor channels;
  Clamp clamp;
  float* y;
  const float* bias = nullptr;
  Normalizer normalize{};
  const float* norm_weight = nullptr;
  const float* norm_bias = nullptr;

  CONVLET_DEVICE void at(int i) const {
    const int c = channels.divide(i).remainder;
    float sum = bias != nullptr ? bias[c] : 0;
    for (int part = 0; part < part_count; ++part) sum += parts[part * part_size + i];
    y[i] = clamp(norm_weight != nullptr ? normalize(sum, c) * norm_weight[c] + norm_bias[c] : sum);
  }
};

struct Transpose {
  const float* x;
  float* y;
  Divisor rows, columns;

  CONVLET_DEVICE void at(int i) const {
    const auto [line, row] = rows.divide(i);
    const auto [sample, column] = columns.divide(line);
    y[i] = x[(sample * rows.value() + row) * columns.value() + column];
  }
};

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

struct Activate {
  const float* x;
  float* y;
  Activation kind;
  float alpha;

  CONVLET_DEVICE float function(float v) const {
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
  CONVLET_DEVICE void at(int i) const { y[i] = function(x[i]); }
};

struct ActivateGrad {
  const float* dy;
  const float* saved;  // y or x, as slope_uses_output says
  float* dx;
  Activation kind;
  float alpha;

  CONVLET_DEVICE float slope(float v) const {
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
  CONVLET_DEVICE void at(int i) const { dx[i] = dy[i] * slope(saved[i]); }
};

struct Dropout {
  const float* x;
  const StepState* state;
  float* y;
  Divisor sample_size, mask_size;
  float scale;
  double chance;
  std::uint32_t layer;
  bool shared_mask;

  CONVLET_DEVICE void at(int i) const {
    const DropoutMask mask(*this, *state, sample_size.divide(i).quotient);
    y[i] = mask.keeps(mask_size.divide(i).remainder) ? x[i] * scale : 0;
  }
};

struct BatchNorm {
  const float* x;
  Normalizer normalize;
  const float* weight;
  const float* bias;
  float* y;
  Divisor channels;
  Clamp clamp;

  CONVLET_DEVICE void at(int i) const {
    const int c = channels.divide(i).remainder;
    y[i] = clamp(normalize(x[i], c) * weight[c] + bias[c]);
  }
};

struct BatchNormGradInput {
  const float* dy;
  const float* x;
  Normalizer normalize;
  const float* weight;
  const float* dweight;
  const float* dbias;
  float* dx;
  Divisor channels;
  float share;  // of each value in the statistics

  CONVLET_DEVICE void at(int i) const {
    const int c = channels.divide(i).remainder;
    const float through_statistics =
        x != nullptr ? share * (dbias[c] + normalize(x[i], c) * dweight[c]) : 0;
    dx[i] = (dy[i] - through_statistics) * weight[c] * normalize.inverse_deviation(c);
  }
};

/// One sample's logits, with the largest taken out so that exp cannot overflow.
struct ShiftedRow {
  const float* row;
  int best = 0;
  float sum = 0;

  CONVLET_DEVICE ShiftedRow(const float* logits, int classes) : row(logits) {
    for (int c = 1; c < classes; ++c) best = row[c] > row[best] ? c : best;
    for (int c = 0; c < classes; ++c) sum += exponential((*this)[c]);
  }
  CONVLET_DEVICE float operator[](int c) const { return row[c] - row[best]; }
};

struct Softmax {
  const float* logits;
  float* p;
  int classes;

  CONVLET_DEVICE void at(int sample) const {
    const ShiftedRow row(logits + sample * classes, classes);
    for (int c = 0; c < classes; ++c) p[sample * classes + c] = exponential(row[c]) / row.sum;
  }
};

struct CrossEntropy {
  const float* logits;
  const float* targets;
  const std::int32_t* labels;
  float* results;
  int classes;

  CONVLET_DEVICE void at(int sample) const {
    const ShiftedRow row(logits + sample * classes, classes);
    const float log_sum = logarithm(row.sum);
    float loss = 0;
    for (int c = 0; c < classes; ++c) loss += targets[sample * classes + c] * (log_sum - row[c]);
    results[2 * sample] = loss;
    results[2 * sample + 1] = row.best == labels[sample] ? 1 : 0;
  }
};

struct CrossEntropyGrad {
  const float* p;
  const float* targets;
  float* dlogits;
  int classes;
  float scale;

  CONVLET_DEVICE void at(int sample) const {
    const int first = sample * classes;
    float weight = 0;
    for (int i = first; i < first + classes; ++i) weight += targets[i];
    for (int i = first; i < first + classes; ++i) dlogits[i] = (weight * p[i] - targets[i]) * scale;
  }
};

// The optimizers update in place.

struct Sgd {
  float* w;
  const float* gradients;
  const StepState* state;
  float* velocity;  // or null
  float momentum, decay;

  CONVLET_DEVICE void at(int i) const {
    float direction = gradients[i] + decay * w[i];
    if (velocity != nullptr) direction = velocity[i] = momentum * velocity[i] + direction;
    w[i] -= static_cast<float>(state->learning_rate) * direction;
  }
};

struct Adam {
  float* w;
  const float* gradients;
  const StepState* state;
  float* mean;
  float* variance;
  float mean_share, variance_share, epsilon, decay, decoupled_decay;

  CONVLET_DEVICE void at(int i) const {
    const float g = gradients[i] + decay * w[i];
    mean[i] += mean_share * (g - mean[i]);
    variance[i] += variance_share * (g * g - variance[i]);
    const float size =
        square_root(variance[i] / static_cast<float>(state->variance_correction)) + epsilon;
    const float direction = mean[i] / static_cast<float>(state->mean_correction) / size;
    w[i] -= static_cast<float>(state->learning_rate) * (direction + decoupled_decay * w[i]);
  }
};

}  // namespace convlet::cuda
