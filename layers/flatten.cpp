#include "layers/catalog.h"

namespace convlet {

// (N, C, H, W) → (N, C·H·W). Images lie in memory pixel by pixel, and PyTorch flattens them
// channel by channel. Transposing here lets every later layer's weights mean what PyTorch's do.
Value flatten(Layer& layer, const Value& x) {
  if (x.type.layout == Layout::matrix) return x;
  return layer.emit(
      op::Transpose{x.type.h * x.type.w, TensorType::matrix(x.type.n, x.type.sample_size())}, {x});
}

// dx = dy, transposed back
void backward(const op::Transpose& op, Backward& g, const Value& dy) {
  const auto [x] = g.inputs<1>();
  g.accumulate(x, op::Transpose{x.type.sample_size() / op.rows, x.type}, {dy});
}

}  // namespace convlet
