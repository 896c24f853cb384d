#include "runtime/graph/differentiate.h"

#include <utility>

namespace convlet {

Backward::Backward(Graph& graph)
    : graph_(graph), needs_gradient_(graph.value_count()), gradients_(graph.value_count()) {
  // Only parameters, and what is computed from them, need a gradient. The images do not.
  for (const Node& node : graph.nodes)
    for (const Value& input : node.inputs) {
      if (graph.location(input).region == Region::parameters) needs_gradient_[input.id] = true;
      if (needs_gradient_[input.id]) needs_gradient_[node.outputs[0].id] = true;
    }
}

void Backward::differentiate(Graph& graph, const Value& y, const Value& dy, Rule rule) {
  Backward g(graph);
  g.accumulate(y, dy);
  for (std::size_t i = graph.nodes.size(); i-- > 0;) {
    g.node_ = graph.nodes[i];
    graph.current_layer = g.node_.layer;
    if (const auto gradient = g.gradients_[g.output().id]) rule(g.node_.op, g, *gradient);
  }
  for (int id = 0; id < static_cast<int>(g.gradients_.size()); ++id) {
    const Location location = graph.location({id, {}});
    if (location.region == Region::parameters && g.gradients_[id])
      graph.place(*g.gradients_[id], {Region::gradients, location.offset});
  }
}

std::optional<Value> Backward::optional_input(std::size_t index) const {
  if (index >= node_.inputs.size()) return std::nullopt;
  return node_.inputs[index];
}

void Backward::accumulate(const Value& x, const Value& dx) {
  if (!needs_gradient_[x.id]) return;
  std::optional<Value>& sum = gradients_[x.id];
  sum = sum ? graph_.emit(op::Add{}, {*sum, dx}) : dx;
}

void Backward::accumulate(const Value& x, const Op& op, std::vector<Value> inputs) {
  if (needs_gradient_[x.id]) accumulate(x, graph_.emit(op, std::move(inputs), x.type));
}

}  // namespace convlet
