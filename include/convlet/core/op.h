// Every operation the runtime knows. An op only says what to compute: layers/ puts ops together,
// and each device has kernels for them. runtime/reference spells out what each one means.
#pragma once

#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "convlet/core/op_parts.h"
#include "convlet/core/tensor_type.h"

namespace convlet {

using Types = std::vector<TensorType>;

namespace op {

/// How many inputs an op takes.
struct Arity {
  std::size_t least;
  std::size_t most = least;
};

// Each comment lists inputs → outputs, with optional ones in brackets. infer() gives the outputs'
// types, or fails if the inputs do not suit. An op without one has one output like its first input.

struct Gather {  // all images' bytes, indices → the bytes of those images
  static constexpr std::string_view name = "gather";
  static constexpr Arity arity{2};
  static Types infer(const Types& in);
};
struct ScalePixels {  // pixels, mean, deviation → (pixels / white − mean) / deviation
  static constexpr std::string_view name = "scale_pixels";
  static constexpr Arity arity{3};
  static Types infer(const Types& in);
};

struct Conv {  // x, weight, [bias] → y
  static constexpr std::string_view name = "conv";
  static constexpr Arity arity{2, 3};
  Window window;
  int groups = 1;
  Types infer(const Types& in) const;
};
struct ConvGradInput {  // dy, weight → dx
  static constexpr std::string_view name = "conv_grad_input";
  static constexpr Arity arity{2};
  Conv conv;
  TensorType x;  // which a stride hides from dy
  Types infer(const Types& /*in*/) const { return {x}; }
};
struct ConvGradWeight {  // dy, x → dweight
  static constexpr std::string_view name = "conv_grad_weight";
  static constexpr Arity arity{2};
  Conv conv;
  Types infer(const Types& in) const;
};

struct Linear {  // x, weight, [bias] → y
  static constexpr std::string_view name = "linear";
  static constexpr Arity arity{2, 3};
  static Types infer(const Types& in);
};
struct LinearGradInput {  // dy, weight → dx
  static constexpr std::string_view name = "linear_grad_input";
  static constexpr Arity arity{2};
  static Types infer(const Types& in) { return {TensorType::matrix(in[0].n, in[1].c)}; }
};
struct LinearGradWeight {  // dy, x → dweight
  static constexpr std::string_view name = "linear_grad_weight";
  static constexpr Arity arity{2};
  static Types infer(const Types& in) { return {TensorType::matrix(in[0].c, in[1].c)}; }
};

struct SumRows {  // x → each channel's sum
  static constexpr std::string_view name = "sum_rows";
  static constexpr Arity arity{1};
  static Types infer(const Types& in) { return {TensorType::vector(in[0].c)}; }
};

struct Add {  // a, b → a_scale·a + b_scale·b
  static constexpr std::string_view name = "add";
  static constexpr Arity arity{2};
  double a_scale = 1;
  double b_scale = 1;
  static Types infer(const Types& in);
};
struct Multiply {  // a, b → a·b. b may have one pixel for each sample, which is broadcast
  static constexpr std::string_view name = "multiply";
  static constexpr Arity arity{2};
  static Types infer(const Types& in);
};
struct DotPixels {  // a, b → Σ a·b over the pixels, for each sample and channel
  static constexpr std::string_view name = "dot_pixels";
  static constexpr Arity arity{2};
  TensorType y;  // flat, or an image of one pixel
  Types infer(const Types& in) const;
};
struct Scale {  // x, weight, [bias] → x·weight + bias, with one for each channel
  static constexpr std::string_view name = "scale";
  static constexpr Arity arity{2, 3};
  static Types infer(const Types& in);
};
struct AddBias {  // x, bias → x + bias, with one for each channel
  static constexpr std::string_view name = "add_bias";
  static constexpr Arity arity{2};
  static Types infer(const Types& in);
};

struct Concat {  // a, b, ... → their channels side by side
  static constexpr std::string_view name = "concat";
  static constexpr Arity arity{1, 8};
  static Types infer(const Types& in);
};
struct Slice {  // x → some of its channels
  static constexpr std::string_view name = "slice";
  static constexpr Arity arity{1};
  int first = 0;
  int count = 0;
  Types infer(const Types& in) const;
};

struct Transpose {  // x → y, each sample seen as a matrix of `rows` rows
  static constexpr std::string_view name = "transpose";
  static constexpr Arity arity{1};
  int rows = 1;
  TensorType y;
  Types infer(const Types& in) const;
};

struct Activate {  // x → y
  static constexpr std::string_view name = "activate";
  static constexpr Arity arity{1};
  Activation kind = Activation::relu;
  double alpha = 0;  // leaky_relu's slope, or elu's depth
};
struct ActivateGrad {  // dy, y or x (see slope_uses_output) → dx
  static constexpr std::string_view name = "activate_grad";
  static constexpr Arity arity{2};
  Activate activation;
  static Types infer(const Types& in) { return Add::infer(in); }
};

struct MaxPool {  // x → y, [argmax: the tap that held each maximum, as a real]
  static constexpr std::string_view name = "maxpool";
  static constexpr Arity arity{1};
  Window window;
  bool keeps_argmax = false;
  Types infer(const Types& in) const;
};
struct MaxPoolGrad {  // dy, argmax → dx
  static constexpr std::string_view name = "maxpool_grad";
  static constexpr Arity arity{2};
  Window window;
  TensorType x;
  Types infer(const Types& /*in*/) const { return {x}; }
};
struct AvgPool {  // x → y
  static constexpr std::string_view name = "avgpool";
  static constexpr Arity arity{1};
  Window window;
  bool count_padding = true;
  Types infer(const Types& in) const;
};
struct AvgPoolGrad {  // dy → dx
  static constexpr std::string_view name = "avgpool_grad";
  static constexpr Arity arity{1};
  AvgPool pool;
  TensorType x;
  Types infer(const Types& /*in*/) const { return {x}; }
};

struct Upsample {  // x → x with `y` times the lines and `x` times the columns
  static constexpr std::string_view name = "upsample";
  static constexpr Arity arity{1};
  int y = 1;
  int x = 1;
  bool bilinear = false;       // or else each pixel is repeated
  bool align_corners = false;  // the corner pixels' centres stay in place, not their outer edges
  Types infer(const Types& in) const;
};
struct UpsampleGrad {  // dy → dx
  static constexpr std::string_view name = "upsample_grad";
  static constexpr Arity arity{1};
  Upsample upsample;
  Types infer(const Types& in) const;
};

struct Dropout {  // x, step state → y
  static constexpr std::string_view name = "dropout";
  static constexpr Arity arity{2};
  double chance = 0;
  std::uint32_t layer = 0;      // keeps the masks of different layers apart
  bool whole_channels = false;  // one draw for a channel, not for each of its pixels
  bool shared_mask = false;     // every sample meets the same mask, as MC dropout needs
};

struct BatchStats {  // x → each channel's mean, its variance (divided by the count)
  static constexpr std::string_view name = "batch_stats";
  static constexpr Arity arity{1};
  static Types infer(const Types& in) { return Types(2, TensorType::vector(in[0].c)); }
};
struct BatchNorm {  // x, mean, variance, weight, bias → y
  static constexpr std::string_view name = "batchnorm";
  static constexpr Arity arity{5};
  double epsilon = 0;
  bool batch_statistics = false;  // mean and variance come from x, so gradients pass through them
  static Types infer(const Types& in);
};
struct BatchNormGradWeights {  // dy, x, mean, variance → dweight, dbias
  static constexpr std::string_view name = "batchnorm_grad_weights";
  static constexpr Arity arity{4};
  double epsilon = 0;
  static Types infer(const Types& in) { return {in[2], in[3]}; }
};
// The optional inputs are there if the statistics were the batch's.
struct BatchNormGradInput {  // dy, variance, weight, [x, mean, dweight, dbias] → dx
  static constexpr std::string_view name = "batchnorm_grad_input";
  static constexpr Arity arity{3, 7};
  double epsilon = 0;
  int batch_rows = 0;  // if dy is only a strip of the batch
};

struct LayerNorm {  // x → y, whose channels have a mean of 0 and a variance of 1 at each pixel
  static constexpr std::string_view name = "layernorm";
  static constexpr Arity arity{1};
  double epsilon = 0;
};
struct LayerNormGrad {  // dy, x → dx
  static constexpr std::string_view name = "layernorm_grad";
  static constexpr Arity arity{2};
  double epsilon = 0;
};

struct Softmax {  // logits → probabilities, over the channels of each row or pixel
  static constexpr std::string_view name = "softmax";
  static constexpr Arity arity{1};
};
// A row of targets is one-hot, unless it is smoothed or weighted.
struct CrossEntropy {  // logits, targets, labels → each sample's loss, and 1 if it is classed right
  static constexpr std::string_view name = "cross_entropy";
  static constexpr Arity arity{3};
  static Types infer(const Types& in) { return {TensorType::matrix(in[0].n, 2)}; }
};
struct CrossEntropyGrad {  // probabilities, targets → dlogits
  static constexpr std::string_view name = "cross_entropy_grad";
  static constexpr Arity arity{2};
  double scale = 1;  // 1 / the batch size, for the mean
};

// Labels are an i32 image of one channel, and a pixel whose label is −1 is not counted. A sample's
// row of weights has one for each class, and then one for each pixel that is classed right.
struct PixelCrossEntropy {  // logits, weights, labels → each sample's weighted loss and accuracy
  static constexpr std::string_view name = "pixel_cross_entropy";
  static constexpr Arity arity{3};
  static Types infer(const Types& in);
};
struct PixelCrossEntropyGrad {  // logits, weights, labels → dlogits
  static constexpr std::string_view name = "pixel_cross_entropy_grad";
  static constexpr Arity arity{3};
  double scale = 1;
  static Types infer(const Types& in);
};

struct BinaryCrossEntropy {  // logits, targets → each sample's mean loss, and its accuracy
  static constexpr std::string_view name = "binary_cross_entropy";
  static constexpr Arity arity{2};
  static Types infer(const Types& in) { return {TensorType::matrix(in[0].n, 2)}; }
};

// A row of outputs has each target's mean, and then each one's s, where σ = softplus(s) +
// least_noise.
struct GaussianNll {  // outputs, targets → each sample's mean loss, and 1 − its mean squared error
  static constexpr std::string_view name = "gaussian_nll";
  static constexpr Arity arity{2};
  static constexpr float least_noise = 1e-3F;
  static constexpr float half_log_two_pi = 0.918938533F;
  static Types infer(const Types& in) { return {TensorType::matrix(in[0].n, 2)}; }
};

struct GaussianNllGrad {  // outputs, targets → doutputs
  static constexpr std::string_view name = "gaussian_nll_grad";
  static constexpr Arity arity{2};
  double scale = 1;
  bool weighted = false;  // by σ
};

// A sample's tally has the number of passes and their mean entropy. Then for each class it has the
// mean probability, the sum of the squared deviations from that, and the passes that it won.
struct Tally {  // probabilities, tallies → tallies with one more pass of MC dropout
  static constexpr std::string_view name = "tally";
  static constexpr Arity arity{2};
  static constexpr int width(int classes) { return 2 + 3 * classes; }
  static Types infer(const Types& in) { return {in[1]}; }
};

struct Normalize {  // x → x / max(‖x‖, epsilon), with the Euclidean norm of the whole tensor
  static constexpr std::string_view name = "normalize";
  static constexpr Arity arity{1};
  static constexpr float epsilon = 1e-7F;
};
struct Sgd {  // weights, gradients, step state, [velocity] → weights, [velocity]
  static constexpr std::string_view name = "sgd";
  static constexpr Arity arity{3, 4};
  double momentum = 0;
  double weight_decay = 0;
  static Types infer(const Types& in) { return Types(in.size() - 2, in[0]); }
};
struct Adam {  // weights, gradients, step state, mean, variance → weights, mean, variance
  static constexpr std::string_view name = "adam";
  static constexpr Arity arity{5};
  static constexpr double beta1 = 0.9;
  static constexpr double beta2 = 0.999;
  static constexpr double epsilon = 1e-8;
  double weight_decay = 0;     // added to the gradient
  double decoupled_decay = 0;  // AdamW: taken from the weights
  static Types infer(const Types& in) { return Types(3, in[0]); }
};

}  // namespace op

using Op = std::variant<
    op::Gather, op::ScalePixels, op::Conv, op::ConvGradInput, op::ConvGradWeight, op::Linear,
    op::LinearGradInput, op::LinearGradWeight, op::SumRows, op::Add, op::Multiply, op::DotPixels,
    op::Scale, op::AddBias, op::Concat, op::Slice, op::Transpose, op::Activate, op::ActivateGrad,
    op::MaxPool, op::MaxPoolGrad, op::AvgPool, op::AvgPoolGrad, op::Upsample, op::UpsampleGrad,
    op::Dropout, op::BatchStats, op::BatchNorm, op::BatchNormGradWeights, op::BatchNormGradInput,
    op::LayerNorm, op::LayerNormGrad, op::Softmax, op::CrossEntropy, op::CrossEntropyGrad,
    op::PixelCrossEntropy, op::PixelCrossEntropyGrad, op::BinaryCrossEntropy, op::GaussianNll,
    op::GaussianNllGrad, op::Tally, op::Normalize, op::Sgd, op::Adam>;

Types output_types(const Op& op, const Types& inputs);

/// As plans show it: "conv", or for an activation, "relu".
std::string name_of(const Op& op);

}  // namespace convlet
