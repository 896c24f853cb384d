#include "layers/catalog.h"

namespace convlet {

// y = (x − mean) / √(variance + ε) · weight + bias, with the mean and variance of each pixel's
// channels, or of a flat row. No sample sees another, so it is the same in every mode.
Value layernorm(Layer& layer, const Value& x) {
  const TensorType channels = TensorType::vector(x.type.c);
  const Value weight = layer.parameter("weight", channels, {1});
  const Value bias = layer.parameter("bias", channels, {0});
  const Value normalized = layer.emit(op::LayerNorm{layer.arguments.positive_number("eps")}, {x});
  return layer.emit(op::Scale{}, {normalized, weight, bias});
}

// With x̂ the normalized x:      dx = (dy − mean(dy) − x̂ · mean(dy·x̂)) / √(variance + ε)
void backward(const op::LayerNorm& op, Backward& g, const Value& dy) {
  const auto [x] = g.inputs<1>();
  g.accumulate(x, op::LayerNormGrad{op.epsilon}, {dy, x});
}

}  // namespace convlet
