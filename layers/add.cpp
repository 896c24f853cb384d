#include "layers/catalog.h"

namespace convlet {

// y = a + b + ...
Value add(Layer& layer, const Value& x) {
  Value sum = x;
  for (std::size_t i = 1; i < layer.inputs.size(); ++i)
    sum = layer.emit(op::Add{}, {sum, layer.inputs[i]});
  return sum;
}

// Each path gets dy, times its scale if it has one.
void backward(const op::Add& op, Backward& g, const Value& dy) {
  const auto [a, b] = g.inputs<2>();
  for (const auto& [path, scale] : {std::pair{a, op.a_scale}, {b, op.b_scale}})
    g.accumulate(path, scale == 1 ? dy : g.graph().emit(op::Add{scale, 0}, {dy, dy}));
}

}  // namespace convlet
