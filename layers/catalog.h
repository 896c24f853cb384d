#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "layers/layer.h"
#include "runtime/graph/differentiate.h"

namespace convlet {

/// A word of the model language.
struct LayerKind {
  /// Written in the language itself. The first argument, and those with no default, may be given
  /// by position. A default may be the name of an earlier argument, or `classes`.
  std::string_view signature;
  Value (*build)(Layer& layer, const Value& x);
};

/// Null if there is none.
const LayerKind* find_layer_kind(const std::string& word);
std::vector<std::string> layer_names();
std::vector<std::string> built_in_model_names();
std::string resnet18_text();
std::string mobilenet_v2_text();

// Each layer's file has its forward pass, then the gradients of its ops.

Value conv(Layer& layer, const Value& x);
void backward(const op::Conv& op, Backward& g, const Value& dy);

Value dense(Layer& layer, const Value& x);
void backward(const op::Linear& op, Backward& g, const Value& dy);

Value activation(Layer& layer, const Value& x, Activation kind);
void backward(const op::Activate& op, Backward& g, const Value& dy);

Value maxpool(Layer& layer, const Value& x);
Value avgpool(Layer& layer, const Value& x);
Value global_avgpool(Layer& layer, const Value& x);
void backward(const op::MaxPool& op, Backward& g, const Value& dy);
void backward(const op::AvgPool& op, Backward& g, const Value& dy);

Value dropout(Layer& layer, const Value& x);
Value dropout2d(Layer& layer, const Value& x);
void backward(const op::Dropout& op, Backward& g, const Value& dy);

Value batchnorm(Layer& layer, const Value& x);
void backward(const op::BatchNorm& op, Backward& g, const Value& dy);

Value flatten(Layer& layer, const Value& x);
void backward(const op::Transpose& op, Backward& g, const Value& dy);

Value residual(Layer& layer, const Value& x);
void backward(const op::Add& op, Backward& g, const Value& dy);

/// Calls the one above that fits the op.
void backward_any(const Op& op, Backward& g, const Value& dy);

}  // namespace convlet
