#include "layers/catalog.h"

namespace convlet {

// y = the channels of a, then those of b, and so on
Value concat(Layer& layer, const Value& /*x*/) {
  std::vector<Value> parts;
  for (const Value& input : layer.inputs) {
    if (parts.size() == op::Concat::arity.most) parts = {layer.emit(op::Concat{}, parts)};
    parts.push_back(input);
  }
  return layer.emit(op::Concat{}, parts);
}

// Each input gets its own channels of dy.
void backward(const op::Concat& /*op*/, Backward& g, const Value& dy) {
  int first = 0;
  for (const Value& x : g.all_inputs()) {
    g.accumulate(x, op::Slice{first, x.type.c}, {dy});
    first += x.type.c;
  }
}

}  // namespace convlet
