#include "layers/catalog.h"

namespace convlet {

// y = f(x), element by element
Value relu(Layer& layer, const Value& x) { return layer.emit(op::Activate{Activation::relu}, {x}); }
Value relu6(Layer& layer, const Value& x) {
  return layer.emit(op::Activate{Activation::relu6}, {x});
}
Value leaky_relu(Layer& layer, const Value& x) {
  return layer.emit(op::Activate{Activation::leaky_relu, layer.arguments.number("slope")}, {x});
}
Value elu(Layer& layer, const Value& x) {
  return layer.emit(op::Activate{Activation::elu, layer.arguments.number("alpha")}, {x});
}
Value gelu(Layer& layer, const Value& x) { return layer.emit(op::Activate{Activation::gelu}, {x}); }
Value silu(Layer& layer, const Value& x) { return layer.emit(op::Activate{Activation::silu}, {x}); }
Value hardswish(Layer& layer, const Value& x) {
  return layer.emit(op::Activate{Activation::hardswish}, {x});
}
Value tanh(Layer& layer, const Value& x) { return layer.emit(op::Activate{Activation::tanh}, {x}); }
Value sigmoid(Layer& layer, const Value& x) {
  return layer.emit(op::Activate{Activation::sigmoid}, {x});
}
Value hardsigmoid(Layer& layer, const Value& x) {
  return layer.emit(op::Activate{Activation::hardsigmoid}, {x});
}

// dx = dy · f′(x)
void backward(const op::Activate& op, Backward& g, const Value& dy) {
  const auto [x] = g.inputs<1>();
  g.accumulate(x, op::ActivateGrad{op}, {dy, slope_uses_output(op.kind) ? g.output() : x});
}

}  // namespace convlet
