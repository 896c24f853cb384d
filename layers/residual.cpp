#include <fmt/core.h>

#include "layers/catalog.h"

namespace convlet {

// y = body(x) + shortcut(x), where the shortcut is x itself unless it is given
Value residual(Layer& layer, const Value& x) {
  const Value body = layer.build_argument("body", x);
  const Value shortcut =
      layer.arguments.is("shortcut", "none") ? x : layer.build_argument("shortcut", x);
  if (body.type != shortcut.type)
    layer.arguments.fail(fmt::format(
        "its body gives {} but its shortcut {}; make them equal with padding=same or with a "
        "shortcut such as shortcut=conv({},1)",
        sample_shape(body), sample_shape(shortcut), body.type.c));
  return layer.graph.emit(op::Add{}, {body, shortcut});
}

// Each path gets dy, times its scale if it has one.
void backward(const op::Add& op, Backward& g, const Value& dy) {
  const auto [a, b] = g.inputs<2>();
  for (const auto& [path, scale] : {std::pair{a, op.a_scale}, {b, op.b_scale}})
    g.accumulate(path, scale == 1 ? dy : g.graph().emit(op::Add{scale, 0}, {dy, dy}));
}

}  // namespace convlet
