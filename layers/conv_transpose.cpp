#include "layers/catalog.h"

namespace convlet {

// y[n, o, p·size + k] = b[o] + Σ x[n, i, p] · W[i, o, k]      W: (C, filters, size, size)
// But for the bias, this is the input gradient of a convolution from y to x with the same weights.
Value conv_transpose(Layer& layer, const Value& x) {
  const Arguments& arguments = layer.arguments;
  layer.require_image(x);
  const int filters = arguments.integer("filters");
  const auto [lines, columns] = arguments.pair("size");
  if (arguments.pair("stride") != arguments.pair("size"))
    arguments.fail("stride",
                   "the stride must equal the size; for windows that overlap, use upsample and "
                   "then conv");

  const TensorType filter{1, lines, columns, filters};
  const Init init = Init::for_fan_in(filter.too_large() ? 1 : filter.size());  // as in PyTorch
  const Value weight = layer.parameter("weight", {x.type.c, lines, columns, filters}, init);
  TensorType enlarged = op::Upsample{lines, columns}.infer({x.type})[0];
  enlarged.c = filters;
  const op::Conv conv{{{lines, lines}, {columns, columns}}};
  const Value y = layer.emit(op::ConvGradInput{conv, enlarged}, {x, weight});
  if (!arguments.flag("bias")) return y;
  return layer.emit(op::AddBias{}, {y, layer.parameter("bias", TensorType::vector(filters), init)});
}

// The convolution's own passes, with x and y in each other's places.
void backward(const op::ConvGradInput& op, Backward& g, const Value& dy) {
  const auto [x, w] = g.inputs<2>();
  g.accumulate(w, op::ConvGradWeight{op.conv}, {x, dy});
  g.accumulate(x, op.conv, {dy, w});
}

void backward(const op::AddBias& /*op*/, Backward& g, const Value& dy) {
  const auto [x, b] = g.inputs<2>();
  g.accumulate(b, op::SumRows{}, {dy});
  g.accumulate(x, dy);
}

}  // namespace convlet
