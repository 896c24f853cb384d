#include "layers/catalog.h"

namespace convlet {
namespace {

Window pool_window(const Layer& layer, const Value& x) {
  const Window window = layer.window_over(x);
  if (window.y.pad_after > window.y.size / 2 || window.x.pad_after > window.x.size / 2)
    layer.arguments.fail("padding", "padding can be at most half the size");
  return window;
}

}  // namespace

// y = the largest x in each window. Training also records which one it was.
Value maxpool(Layer& layer, const Value& x) {
  const Window window = pool_window(layer, x);
  const std::vector outputs(layer.network.mode == Mode::train ? 2 : 1,
                            layer.windowed_type(x, window, x.type.c));
  return layer.graph.emit_many(op::MaxPool{window}, {x}, outputs).front();
}

// dx = dy at each window's argmax, and 0 elsewhere
void backward(const op::MaxPool& op, Backward& g, const Value& dy) {
  g.accumulate(g.inputs<1>()[0], op::MaxPoolGrad{op.window}, {dy, g.output(1)});
}

// y = the mean of each window, with padding counted as zeros
Value avgpool(Layer& layer, const Value& x) {
  const Window window = pool_window(layer, x);
  return layer.graph.emit(op::AvgPool{window}, {x}, layer.windowed_type(x, window, x.type.c));
}

Value global_avgpool(Layer& layer, const Value& x) {
  layer.require_image(x);
  const Window whole_image{{x.type.h}, {x.type.w}};
  return layer.graph.emit(op::AvgPool{whole_image}, {x}, {x.type.n, 1, 1, x.type.c});
}

// dx = dy / the window's area, all over the window
void backward(const op::AvgPool& op, Backward& g, const Value& dy) {
  g.accumulate(g.inputs<1>()[0], op::AvgPoolGrad{op.window}, {dy});
}

}  // namespace convlet
