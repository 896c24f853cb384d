#include "layers/catalog.h"

namespace convlet {

// y = x · weight + bias, for each channel
Value scale(Layer& layer, const Value& x) {
  const TensorType channels = TensorType::vector(x.type.c);
  std::vector inputs{x, layer.parameter("weight", channels, {1})};
  if (layer.arguments.flag("bias")) inputs.push_back(layer.parameter("bias", channels, {0}));
  return layer.emit(op::Scale{}, inputs);
}

// dbias = Σ dy      dweight = Σ dy·x      dx = dy · weight
void backward(const op::Scale& op, Backward& g, const Value& dy) {
  const auto [x, weight] = g.inputs<2>();
  if (const auto bias = g.optional_input(2)) g.accumulate(*bias, op::SumRows{}, {dy});
  g.accumulate(weight, op::SumRows{}, {g.graph().emit(op::Multiply{}, {dy, x})});
  g.accumulate(x, op, {dy, weight});
}

}  // namespace convlet
