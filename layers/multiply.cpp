#include <utility>

#include "layers/catalog.h"

namespace convlet {

// y = a · b · ..., element by element. A Cx1x1 or flat input is broadcast over the other's pixels.
Value multiply(Layer& layer, const Value& x) {
  const auto extent = [](const Value& v) { return std::pair(v.type.rows(), v.type.layout); };
  Value product = x;
  for (std::size_t i = 1; i < layer.inputs.size(); ++i) {
    Value factor = layer.inputs[i];
    // The op broadcasts its second input.
    if (extent(product) < extent(factor)) std::swap(product, factor);
    product = layer.emit(op::Multiply{}, {product, factor});
  }
  return product;
}

// da = dy · b      db = dy · a, summed over the pixels that b was broadcast to
void backward(const op::Multiply& op, Backward& g, const Value& dy) {
  const auto [a, b] = g.inputs<2>();
  g.accumulate(a, op, {dy, b});
  g.accumulate(b, a.type == b.type ? Op{op} : op::DotPixels{b.type}, {dy, a});
}

}  // namespace convlet
