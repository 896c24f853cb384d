#include "layers/catalog.h"

namespace convlet {
namespace {

Window pool_window(const Layer& layer, const Value& x) {
  const Window window = layer.window_over(x);
  for (const WindowAxis& axis : {window.y, window.x})
    if (axis.pad_before > axis.size / 2 || axis.pad_after > axis.size / 2)
      layer.arguments.fail("padding", "padding can be at most half the size");
  return window;
}

Window whole_image(const Layer& layer, const Value& x) {
  layer.require_image(x);
  return {{x.type.h}, {x.type.w}};
}

}  // namespace

// y = the largest x in each window. Training also records which one it was.
Value maxpool(Layer& layer, const Value& x) {
  return layer.emit(op::MaxPool{pool_window(layer, x), layer.network.mode == Mode::train}, {x});
}

Value global_maxpool(Layer& layer, const Value& x) {
  return layer.emit(op::MaxPool{whole_image(layer, x), layer.network.mode == Mode::train}, {x});
}

// dx = dy at each window's argmax, and 0 elsewhere
void backward(const op::MaxPool& op, Backward& g, const Value& dy) {
  const auto [x] = g.inputs<1>();
  // Outside training, as for a heat map, the argmax has to be found again.
  const Value argmax =
      op.keeps_argmax ? g.output(1) : g.graph().emit_many(op::MaxPool{op.window, true}, {x})[1];
  g.accumulate(x, op::MaxPoolGrad{op.window, x.type}, {dy, argmax});
}

// y = the mean of each window, with padding counted as zeros or left out
Value avgpool(Layer& layer, const Value& x) {
  return layer.emit(op::AvgPool{pool_window(layer, x), layer.arguments.flag("count_padding")}, {x});
}

Value global_avgpool(Layer& layer, const Value& x) {
  return layer.emit(op::AvgPool{whole_image(layer, x)}, {x});
}

// dx = dy / the number of values in the mean, all over the window
void backward(const op::AvgPool& op, Backward& g, const Value& dy) {
  const auto [x] = g.inputs<1>();
  g.accumulate(x, op::AvgPoolGrad{op, x.type}, {dy});
}

}  // namespace convlet
