#include <fmt/core.h>

#include "layers/catalog.h"

namespace convlet {

// y[n, o, p] = b[o] + Σ x[n, i, p·stride + k·dilation] · W[o, i, k], over the taps k of the window
// and the inputs i of o's group.       x: (N, C, H, W)   W: (filters, C / groups, size, size)
Value conv(Layer& layer, const Value& x) {
  const Arguments& arguments = layer.arguments;
  const int filters = arguments.integer("filters");
  const op::Conv op{layer.window_over(x, arguments.pair("dilation")), arguments.integer("groups")};
  if (x.type.c % op.groups != 0 || filters % op.groups != 0)
    arguments.fail("groups", fmt::format("groups must divide both the {} input channels and the "
                                         "{} filters",
                                         x.type.c, filters));

  const TensorType filter{1, op.window.y.size, op.window.x.size, x.type.c / op.groups};
  const Init init = Init::for_fan_in(filter.too_large() ? 1 : filter.size());  // or it is refused
  std::vector inputs{x, layer.parameter("weight", {filters, filter.h, filter.w, filter.c}, init)};
  if (arguments.flag("bias"))
    inputs.push_back(layer.parameter("bias", TensorType::vector(filters), init));
  return layer.emit(op, inputs);
}

void backward(const op::Conv& op, Backward& g, const Value& dy) {
  const auto [x, w] = g.inputs<2>();
  if (const auto b = g.optional_input(2)) g.accumulate(*b, op::SumRows{}, {dy});  // db = Σ dy
  g.accumulate(w, op::ConvGradWeight{op}, {dy, x});         // each patch of x, weighted by dy
  g.accumulate(x, op::ConvGradInput{op, x.type}, {dy, w});  // each filter, weighted by dy
}

}  // namespace convlet
