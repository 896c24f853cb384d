#include "runtime/graph/rewrite.h"

#include <map>
#include <utility>

namespace convlet {

void pool_before_relu(Graph& graph) {
  std::vector<int> readers(graph.value_count());
  for (const Node& node : graph.nodes)
    for (const Value& input : node.inputs) ++readers[input.id];

  for (std::size_t i = 0; i + 1 < graph.nodes.size(); ++i) {
    Node relu = graph.nodes[i];
    Node& pool = graph.nodes[i + 1];
    const auto* activate = std::get_if<op::Activate>(&relu.op);
    if (activate == nullptr || !std::holds_alternative<op::MaxPool>(pool.op)) continue;
    if (activate->kind != Activation::relu && activate->kind != Activation::relu6) continue;
    if (pool.inputs[0].id != relu.outputs[0].id || readers[relu.outputs[0].id] != 1) continue;

    const Value pooled = graph.input(pool.outputs[0].type, {});
    pool.inputs[0] = std::exchange(relu.inputs[0], pooled);
    relu.outputs[0] = std::exchange(pool.outputs[0], pooled);
    graph.nodes.insert(graph.nodes.begin() + static_cast<std::ptrdiff_t>(i) + 2, std::move(relu));
  }
}

std::vector<Value> without_dropout(Graph& graph, std::vector<Value> values) {
  std::map<int, Value> copies;  // by the id of a value that depends on a dropout
  const auto replace = [&](std::vector<Value>& list) {
    bool has_changed = false;
    for (Value& value : list)
      if (const auto copy = copies.find(value.id); copy != copies.end())
        value = copy->second, has_changed = true;
    return has_changed;
  };
  for (Node node : std::vector(graph.nodes)) {
    const bool follows_dropout = replace(node.inputs);
    if (std::holds_alternative<op::Dropout>(node.op)) {
      copies[node.outputs[0].id] = node.inputs[0];
    } else if (follows_dropout) {
      graph.current_layer = node.layer;
      const std::vector<Value> outputs = graph.emit_many(node.op, node.inputs);
      for (std::size_t i = 0; i < outputs.size(); ++i) copies[node.outputs[i].id] = outputs[i];
    }
  }
  replace(values);
  return values;
}

}  // namespace convlet
