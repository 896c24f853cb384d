#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "layers/layer.h"
#include "runtime/graph/differentiate.h"

namespace convlet {

/// The words of the model language, each with the version of the language that brought it. Each has
/// a function of its name, in a file of this folder. The first argument, and those with no default,
/// may be given by position. A default may be the name of an earlier argument, or `classes`.
#define CONVLET_LAYERS(X)                                                             \
  X(conv, 1, "(filters, size, stride=1, padding=0, dilation=1, groups=1, bias=true)") \
  X(dense, 1, "(units=classes, bias=true)")                                           \
  X(scale, 2, "(bias=false)")                                                         \
  X(dropout, 1, "(p)")                                                                \
  X(dropout2d, 1, "(p)")                                                              \
  X(maxpool, 1, "(size, stride=size, padding=0)")                                     \
  X(avgpool, 1, "(size, stride=size, padding=0, count_padding=true)")                 \
  X(global_avgpool, 1, "")                                                            \
  X(global_maxpool, 2, "")                                                            \
  X(batchnorm, 1, "(eps=1e-5, momentum=0.1)")                                         \
  X(layernorm, 2, "(eps=1e-5)")                                                       \
  X(flatten, 1, "")                                                                   \
  X(residual, 1, "(body, shortcut=none)")                                             \
  X(add, 2, "(a, b, ...)")                                                            \
  X(multiply, 2, "(a, b, ...)")                                                       \
  X(concat, 2, "(a, b, ...)")                                                         \
  X(relu, 1, "")                                                                      \
  X(relu6, 1, "")                                                                     \
  X(leaky_relu, 1, "(slope=0.01)")                                                    \
  X(elu, 2, "(alpha=1)")                                                              \
  X(gelu, 1, "")                                                                      \
  X(silu, 1, "")                                                                      \
  X(hardswish, 2, "")                                                                 \
  X(tanh, 1, "")                                                                      \
  X(sigmoid, 1, "")                                                                   \
  X(hardsigmoid, 2, "")

#define CONVLET_DECLARE_LAYER(name, version, arguments) Value name(Layer& layer, const Value& x);
CONVLET_LAYERS(CONVLET_DECLARE_LAYER)

struct LayerKind {
  std::string_view signature;
  int version;
  Value (*build)(Layer& layer, const Value& x);
};

/// Null if there is none.
const LayerKind* find_layer_kind(const std::string& word);
std::vector<std::string> layer_names();

// The gradient of each op stands beside the layer that it is named for.
void backward(const op::Conv& op, Backward& g, const Value& dy);
void backward(const op::Linear& op, Backward& g, const Value& dy);
void backward(const op::Activate& op, Backward& g, const Value& dy);
void backward(const op::MaxPool& op, Backward& g, const Value& dy);
void backward(const op::AvgPool& op, Backward& g, const Value& dy);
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
