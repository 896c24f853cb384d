#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "convlet/core/differentiate.h"
#include "convlet/core/layer.h"

namespace convlet {

/// The words of the model language. Each has a function of its name, in a file of this folder. The
/// first argument, and those with no default, may be given by position. A default may be the name
/// of an earlier argument, or `classes`.
#define CONVLET_LAYERS(X)                                                          \
  X(conv, "(filters, size, stride=1, padding=0, dilation=1, groups=1, bias=true)") \
  X(conv_transpose, "(filters, size, stride=size, bias=true)")                     \
  X(dense, "(units=classes, bias=true)")                                           \
  X(scale, "(bias=false)")                                                         \
  X(dropout, "(p)")                                                                \
  X(dropout2d, "(p)")                                                              \
  X(maxpool, "(size, stride=size, padding=0)")                                     \
  X(avgpool, "(size, stride=size, padding=0, count_padding=true)")                 \
  X(upsample, "(factor, mode=nearest, align_corners=false)")                       \
  X(global_avgpool, "")                                                            \
  X(global_maxpool, "")                                                            \
  X(batchnorm, "(eps=1e-5, momentum=0.1)")                                         \
  X(layernorm, "(eps=1e-5)")                                                       \
  X(flatten, "")                                                                   \
  X(residual, "(body, shortcut=none)")                                             \
  X(add, "(a, b, ...)")                                                            \
  X(multiply, "(a, b, ...)")                                                       \
  X(concat, "(a, b, ...)")                                                         \
  X(relu, "")                                                                      \
  X(relu6, "")                                                                     \
  X(leaky_relu, "(slope=0.01)")                                                    \
  X(elu, "(alpha=1)")                                                              \
  X(gelu, "")                                                                      \
  X(silu, "")                                                                      \
  X(hardswish, "")                                                                 \
  X(tanh, "")                                                                      \
  X(sigmoid, "")                                                                   \
  X(hardsigmoid, "")

#define CONVLET_DECLARE_LAYER(name, arguments) Value name(Layer& layer, const Value& x);
CONVLET_LAYERS(CONVLET_DECLARE_LAYER)

/// Looks among `own_layers` first. Null if there is none.
const LayerKind* find_layer_kind(const std::string& word,
                                 const std::vector<LayerKind>& own_layers = {});
std::vector<std::string> layer_names();

// The gradient of each op stands beside the layer that it is named for.
void backward(const op::Conv& op, Backward& g, const Value& dy);
void backward(const op::ConvGradInput& op, Backward& g, const Value& dy);
void backward(const op::AddBias& op, Backward& g, const Value& dy);
void backward(const op::Linear& op, Backward& g, const Value& dy);
void backward(const op::Activate& op, Backward& g, const Value& dy);
void backward(const op::MaxPool& op, Backward& g, const Value& dy);
void backward(const op::AvgPool& op, Backward& g, const Value& dy);
void backward(const op::Upsample& op, Backward& g, const Value& dy);
void backward(const op::Dropout& op, Backward& g, const Value& dy);
void backward(const op::BatchNorm& op, Backward& g, const Value& dy);
void backward(const op::Transpose& op, Backward& g, const Value& dy);
void backward(const op::Add& op, Backward& g, const Value& dy);
void backward(const op::Multiply& op, Backward& g, const Value& dy);
void backward(const op::Concat& op, Backward& g, const Value& dy);
void backward(const op::Scale& op, Backward& g, const Value& dy);
void backward(const op::LayerNorm& op, Backward& g, const Value& dy);

/// Calls the one above that fits the op.
void backward_any(const Op& op, Backward& g, const Value& dy);

}  // namespace convlet
