#include "layers/catalog.h"

namespace convlet {

// y = f(x), element by element
Value activation(Layer& layer, const Value& x, Activation kind) {
  const double slope = kind == Activation::leaky_relu ? layer.arguments.number("slope") : 0;
  return layer.graph.emit(op::Activate{kind, slope}, {x});
}

// dx = dy · f′(x)
void backward(const op::Activate& op, Backward& g, const Value& dy) {
  const auto [x] = g.inputs<1>();
  g.accumulate(x, op::ActivateGrad{op}, {dy, slope_uses_output(op.kind) ? g.output() : x});
}

}  // namespace convlet
