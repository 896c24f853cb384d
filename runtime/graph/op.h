// Every operation the runtime knows. An op only says what to compute: layers/ puts ops together,
// and each device has kernels for them. runtime/reference spells out what each one means.
#pragma once

#include <cstdint>
#include <string_view>
#include <variant>

#include "runtime/graph/op_parts.h"

namespace convlet {

namespace op {

// Each comment lists inputs → outputs, with optional ones in brackets.

struct Gather {  // all images' bytes, indices → the bytes of those images
  static constexpr std::string_view name = "gather";
};
struct ScalePixels {  // pixels, mean, deviation → (pixels / white − mean) / deviation
  static constexpr std::string_view name = "scale_pixels";
};

struct Conv {  // x, weight, [bias] → y
  static constexpr std::string_view name = "conv";
  Window window;
  int groups = 1;
};
struct ConvGradInput {  // dy, weight → dx
  static constexpr std::string_view name = "conv_grad_input";
  Conv conv;
};
struct ConvGradWeight {  // dy, x → dweight
  static constexpr std::string_view name = "conv_grad_weight";
  Conv conv;
};

struct Linear {  // x, weight, [bias] → y
  static constexpr std::string_view name = "linear";
};
struct LinearGradInput {  // dy, weight → dx
  static constexpr std::string_view name = "linear_grad_input";
};
struct LinearGradWeight {  // dy, x → dweight
  static constexpr std::string_view name = "linear_grad_weight";
};

struct SumRows {  // x → each channel's sum
  static constexpr std::string_view name = "sum_rows";
};

struct Add {  // a, b → a_scale·a + b_scale·b
  static constexpr std::string_view name = "add";
  double a_scale = 1;
  double b_scale = 1;
};

struct Transpose {  // x → y, each sample seen as a matrix of `rows` rows
  static constexpr std::string_view name = "transpose";
  int rows = 1;
};

struct Activate {  // x → y
  static constexpr std::string_view name = "activate";
  Activation kind = Activation::relu;
  double negative_slope = 0;
};
struct ActivateGrad {  // dy, y or x (see slope_uses_output) → dx
  static constexpr std::string_view name = "activate_grad";
  Activate activation;
};

struct MaxPool {  // x → y, [argmax: the tap that held each maximum, as a real]
  static constexpr std::string_view name = "maxpool";
  Window window;
};
struct MaxPoolGrad {  // dy, argmax → dx
  static constexpr std::string_view name = "maxpool_grad";
  Window window;
};
struct AvgPool {  // x → y
  static constexpr std::string_view name = "avgpool";
  Window window;
};
struct AvgPoolGrad {  // dy → dx
  static constexpr std::string_view name = "avgpool_grad";
  Window window;
};

struct Dropout {  // x, step state → y
  static constexpr std::string_view name = "dropout";
  double chance = 0;
  std::uint32_t layer = 0;      // keeps the masks of different layers apart
  bool whole_channels = false;  // one draw for a channel, not for each of its pixels
  bool shared_mask = false;     // every sample meets the same mask, as MC dropout needs
};

struct BatchStats {  // x → each channel's mean, its variance (divided by the count)
  static constexpr std::string_view name = "batch_stats";
};
struct BatchNorm {  // x, mean, variance, weight, bias → y
  static constexpr std::string_view name = "batchnorm";
  static constexpr double epsilon = 1e-5;
  bool batch_statistics = false;  // mean and variance come from x, so gradients pass through them
};
struct BatchNormGradWeights {  // dy, x, mean, variance → dweight, dbias
  static constexpr std::string_view name = "batchnorm_grad_weights";
};
// The optional inputs are there if the statistics were the batch's.
struct BatchNormGradInput {  // dy, variance, weight, [x, mean, dweight, dbias] → dx
  static constexpr std::string_view name = "batchnorm_grad_input";
};

struct Softmax {  // logits → probabilities
  static constexpr std::string_view name = "softmax";
};
// A row of targets is one-hot, unless it is smoothed or weighted.
struct CrossEntropy {  // logits, targets, labels → each sample's loss, and 1 if it is classed right
  static constexpr std::string_view name = "cross_entropy";
};
struct CrossEntropyGrad {  // probabilities, targets → dlogits
  static constexpr std::string_view name = "cross_entropy_grad";
  double scale = 1;  // 1 / the batch size, for the mean
};

struct Sgd {  // weights, gradients, step state, [velocity] → weights, [velocity]
  static constexpr std::string_view name = "sgd";
  double momentum = 0;
  double weight_decay = 0;
};
struct Adam {  // weights, gradients, step state, mean, variance → weights, mean, variance
  static constexpr std::string_view name = "adam";
  static constexpr double beta1 = 0.9;
  static constexpr double beta2 = 0.999;
  static constexpr double epsilon = 1e-8;
  double weight_decay = 0;     // added to the gradient
  double decoupled_decay = 0;  // AdamW: taken from the weights
};

}  // namespace op

using Op =
    std::variant<op::Gather, op::ScalePixels, op::Conv, op::ConvGradInput, op::ConvGradWeight,
                 op::Linear, op::LinearGradInput, op::LinearGradWeight, op::SumRows, op::Add,
                 op::Transpose, op::Activate, op::ActivateGrad, op::MaxPool, op::MaxPoolGrad,
                 op::AvgPool, op::AvgPoolGrad, op::Dropout, op::BatchStats, op::BatchNorm,
                 op::BatchNormGradWeights, op::BatchNormGradInput, op::Softmax, op::CrossEntropy,
                 op::CrossEntropyGrad, op::Sgd, op::Adam>;

}  // namespace convlet
