#include "layers/catalog.h"

namespace convlet {
namespace {

// y = x · mask / (1 − p), where the mask is 0 with chance p. The scale keeps the mean, so with
// dropout off the layer does nothing.
Value drop(Layer& layer, const Value& x, bool whole_channels) {
  const double chance = layer.arguments.number("p");
  if (chance < 0 || chance >= 1)
    layer.arguments.fail("p", "p is the chance of dropping: at least 0 and below 1, as in 0.25");
  if (chance == 0) return x;

  const Mode mode = layer.network.mode;
  const op::Dropout op{chance, layer.network.dropout_layers++, whole_channels,
                       mode == Mode::sample};
  return mode == Mode::evaluate ? x : layer.emit(op, {x, layer.network.graph.step_state()});
}

}  // namespace

Value dropout(Layer& layer, const Value& x) { return drop(layer, x, false); }

Value dropout2d(Layer& layer, const Value& x) {
  layer.require_image(x);
  return drop(layer, x, true);
}

// dx = dy · mask / (1 − p): the same op, which draws the same mask
void backward(const op::Dropout& op, Backward& g, const Value& dy) {
  const auto [x, step_state] = g.inputs<2>();
  g.accumulate(x, op, {dy, step_state});
}

}  // namespace convlet
