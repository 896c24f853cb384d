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
        sample_shape(body.type), sample_shape(shortcut.type), body.type.c));
  return layer.emit(op::Add{}, {body, shortcut});
}

}  // namespace convlet
