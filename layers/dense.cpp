#include "layers/catalog.h"

namespace convlet {

// y = x Wᵀ + b      x: (N, in)   W: (units, in)
Value dense(Layer& layer, const Value& x) {
  const int units = layer.arguments.integer("units");
  const Init init = Init::for_fan_in(x.type.c);
  std::vector inputs{x, layer.parameter("weight", TensorType::matrix(units, x.type.c), init)};
  if (layer.arguments.flag("bias"))
    inputs.push_back(layer.parameter("bias", TensorType::vector(units), init));
  return layer.emit(op::Linear{}, inputs);
}

void backward(const op::Linear& /*op*/, Backward& g, const Value& dy) {
  const auto [x, w] = g.inputs<2>();
  if (const auto b = g.optional_input(2)) g.accumulate(*b, op::SumRows{}, {dy});  // db = Σ dy
  g.accumulate(w, op::LinearGradWeight{}, {dy, x});                               // dW = dyᵀ x
  g.accumulate(x, op::LinearGradInput{}, {dy, w});                                // dx = dy W
}

}  // namespace convlet
