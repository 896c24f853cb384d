#include "runtime/graph/differentiate.h"

#include <algorithm>
#include <utility>

namespace convlet {

Backward::Backward(Graph& graph)
    : graph_(graph), needs_gradient_(graph.value_count()), gradients_(graph.value_count()) {
  // Only parameters, and what is computed from them, need a gradient. The images do not.
  for (int id = 0; id < graph.value_count(); ++id)
    needs_gradient_[id] = graph.location({id, {}}).region == Region::parameters;
  for (const Node& node : graph.nodes)
    if (std::ranges::any_of(node.inputs, [&](const Value& x) { return needs_gradient_[x.id]; }))
      for (const Value& output : node.outputs) needs_gradient_[output.id] = true;
}

void Backward::differentiate(Graph& graph, const Value& y, const Value& dy, Rule rule) {
  Backward g(graph);
  g.accumulate(y, dy);
  const auto has_gradient = [&](const Value& value) { return g.gradients_[value.id].has_value(); };
  for (std::size_t i = graph.nodes.size(); i-- > 0;) {
    g.node_ = graph.nodes[i];
    graph.current_layer = g.node_.layer;
    if (std::ranges::any_of(g.node_.outputs, has_gradient))
      rule(g.node_.op, g, g.output_gradient(0));
  }
  g.place_gradients();
}

void Backward::place_gradients() {
  for (int id = 0; id < std::ssize(gradients_); ++id) {
    const Location parameter = graph_.location({id, {}});
    const std::optional<Value>& found = gradients_[id];
    if (parameter.region != Region::parameters || !found) continue;
    // A value has one location, so a gradient that has one already is copied.
    const bool is_free = graph_.location(*found).region == Region::arena;
    graph_.place(is_free ? *found : graph_.emit(op::Add{1, 0}, {*found, *found}),
                 {Region::gradients, parameter.offset});
  }
}

Value Backward::output_gradient(std::size_t index) {
  const Value y = output(index);
  const std::optional<Value>& found = gradients_[y.id];
  return found ? *found : graph_.emit(op::Add{0, 0}, {y, y});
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
  if (needs_gradient_[x.id]) accumulate(x, graph_.emit(op, std::move(inputs)));
}

}  // namespace convlet
