#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "layers/layer.h"
#include "runtime/graph/differentiate.h"

namespace convlet {

/// The words of the model language. Each has a function of its name, in a file of this folder.
/// The first argument, and those with no default, may be given by position. A default may be the
/// name of an earlier argument, or `classes`.
#define CONVLET_LAYERS(X)                                                          \
  X(conv, "(filters, size, stride=1, padding=0, dilation=1, groups=1, bias=true)") \
  X(dense, "(units=classes, bias=true)")                                           \
  X(dropout, "(p)")                                                                \
  X(dropout2d, "(p)")                                                              \
  X(maxpool, "(size, stride=size, padding=0)")                                     \
  X(avgpool, "(size, stride=size, padding=0)")                                     \
  X(global_avgpool, "")                                                            \
  X(batchnorm, "")                                                                 \
  X(flatten, "")                                                                   \
  X(residual, "(body, shortcut=none)")                                             \
  X(relu, "")                                                                      \
  X(relu6, "")                                                                     \
  X(leaky_relu, "(slope=0.01)")                                                    \
  X(gelu, "")                                                                      \
  X(silu, "")                                                                      \
  X(tanh, "")                                                                      \
  X(sigmoid, "")

#define CONVLET_DECLARE_LAYER(name, arguments) Value name(Layer& layer, const Value& x);
CONVLET_LAYERS(CONVLET_DECLARE_LAYER)

struct LayerKind {
  std::string_view signature;
  Value (*build)(Layer& layer, const Value& x);
};

/// Null if there is none.
const LayerKind* find_layer_kind(const std::string& word);
std::vector<std::string> layer_names();
std::vector<std::string> built_in_model_names();
std::string resnet18_text();
std::string mobilenet_v2_text();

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

/// Calls the one above that fits the op.
void backward_any(const Op& op, Backward& g, const Value& dy);

}  // namespace convlet
