#include "runtime/graph/graph.h"

#include <utility>

#include "runtime/system/fail.h"

namespace convlet {

Value Graph::input(const TensorType& type, Location location) {
  if (type.too_large())
    fail("a tensor of {} is past the limit of {} elements; use a smaller batch, image or layer",
         to_string(type.dimensions()), max_tensor_elements);
  locations_.push_back(location);
  return {value_count() - 1, type};
}

Value Graph::step_state() {
  return input(TensorType::vector(sizeof(StepState), DType::u8), {Region::step});
}

std::vector<Value> Graph::emit_many(const Op& op, std::vector<Value> inputs,
                                    const std::vector<TensorType>& outputs) {
  Node node{op, std::move(inputs), {}, current_layer, current_phase};
  for (const TensorType& type : outputs) node.outputs.push_back(input(type, {}));
  return nodes.emplace_back(std::move(node)).outputs;
}

Value Graph::emit(const Op& op, std::vector<Value> inputs, const TensorType& output) {
  return emit_many(op, std::move(inputs), {output}).front();
}

Value Graph::emit(const Op& op, const std::vector<Value>& inputs) {
  return emit(op, inputs, inputs.front().type);
}

void pool_before_relu(Graph& graph) {
  std::vector<int> readers(graph.value_count());
  for (const Node& node : graph.nodes)
    for (const Value& input : node.inputs) ++readers[input.id];

  for (std::size_t i = 0; i + 1 < graph.nodes.size(); ++i) {
    Node& relu = graph.nodes[i];
    Node& pool = graph.nodes[i + 1];
    const auto* activate = std::get_if<op::Activate>(&relu.op);
    if (activate == nullptr || !std::holds_alternative<op::MaxPool>(pool.op)) continue;
    if (activate->kind != Activation::relu && activate->kind != Activation::relu6) continue;
    if (pool.inputs[0].id != relu.outputs[0].id || readers[relu.outputs[0].id] != 1) continue;

    const Value between{relu.outputs[0].id, pool.outputs[0].type};
    pool.inputs[0] = std::exchange(relu.inputs[0], between);
    relu.outputs[0] = std::exchange(pool.outputs[0], between);
    std::swap(relu, pool);
  }
}

}  // namespace convlet
