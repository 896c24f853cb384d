#include "runtime/graph/rewrite.h"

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

}  // namespace convlet
