#include "convlet/core/graph.h"

#include <utility>

#include "runtime/system/fail.h"

namespace convlet {

Value Graph::input(const TensorType& type, Location location) {
  if (type.too_large())
    fail(ErrorKind::memory,
         "a tensor of {} is past the limit of {} elements; use a smaller batch, image or layer",
         to_string(type.dimensions()), max_tensor_elements);
  locations_.push_back(location);
  return {value_count() - 1, type};
}

Value Graph::step_state() {
  return input(TensorType::vector(sizeof(StepState), DType::u8), {Region::step});
}

std::vector<Value> Graph::emit_many(const Op& op, std::vector<Value> inputs) {
  Types types;
  for (const Value& value : inputs) {
    if (!has(value)) fail("an input of {} is not a value of this graph", name_of(op));
    types.push_back(value.type);
  }
  Node node{op, std::move(inputs), {}, current_layer, current_phase};
  for (const TensorType& type : output_types(op, types)) node.outputs.push_back(input(type, {}));
  return nodes.emplace_back(std::move(node)).outputs;
}

}  // namespace convlet
