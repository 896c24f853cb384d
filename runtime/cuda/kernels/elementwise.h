// Kernels with one thread for each element of the output.
// runtime/reference has the same formulas.
#pragma once

#include "runtime/cuda/kernels/activations.h"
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

struct AddBias {
  const float* x;
  const float* bias;
  float* y;
  Divisor channels;

  CONVLET_DEVICE void at(int i) const { y[i] = x[i] + bias[channels.divide(i).remainder]; }
};

struct Activate {
  const float* x;
  float* y;
  AnyActivation activation;

  CONVLET_DEVICE void at(int i) const { y[i] = activation(x[i]); }
};

struct ActivateGrad {
  const float* dy;
  const float* saved;
  float* dx;
  AnyActivation activation;

  CONVLET_DEVICE void at(int i) const { dx[i] = dy[i] * activation.slope(saved[i]); }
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
