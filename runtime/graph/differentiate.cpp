#include "convlet/core/differentiate.h"

#include <algorithm>
#include <utility>

#include "runtime/system/fail.h"

namespace convlet {

Backward::Backward(Graph& graph, std::vector<bool> wanted)
    : graph_(graph), needs_gradient_(std::move(wanted)), gradients_(graph.value_count()) {
  for (const Node& node : graph.nodes)
    if (std::ranges::any_of(node.inputs, [&](const Value& x) { return needs_gradient_[x.id]; }))
      for (const Value& output : node.outputs) needs_gradient_[output.id] = true;
}

void Backward::differentiate(Graph& graph, const Value& y, const Value& dy, Rule rule) {
  // Only parameters, and what is computed from them, need a gradient. The images do not.
  std::vector<bool> parameters(graph.value_count());
  for (int id = 0; id < graph.value_count(); ++id)
    parameters[id] = graph.location({id, {}}).region == Region::parameters;
  Backward g(graph, std::move(parameters));
  g.propagate(y, dy, rule);
  g.place_gradients();
}

std::optional<Value> Backward::gradient_of(const Value& x, Graph& graph, const Value& y,
                                           const Value& dy, Rule rule) {
  std::vector<bool> wanted(graph.value_count());
  wanted[x.id] = true;
  Backward g(graph, std::move(wanted));
  g.propagate(y, dy, rule);
  return g.gradients_[x.id];
}

void Backward::propagate(const Value& y, const Value& dy, Rule rule) {
  accumulate(y, dy);
  const auto has_gradient = [&](const Value& value) { return gradients_[value.id].has_value(); };
  for (std::size_t i = graph_.nodes.size(); i-- > 0;) {
    node_ = graph_.nodes[i];
    graph_.current_layer = node_.layer;
    if (std::ranges::none_of(node_.outputs, has_gradient)) continue;
    if (node_.own_gradient)
      apply(*node_.own_gradient);
    else
      rule(node_.op, *this, output_gradient(0));
  }
}

void Backward::apply(const OwnGradient& own) {
  const auto gradient_id = [&](const Value& x) { return gradients_[x.id].value_or(Value{}).id; };
  std::vector<int> before(own.inputs.size());
  std::ranges::transform(own.inputs, before.begin(), gradient_id);
  node_.inputs = own.inputs;
  own.rule(*this, output_gradient(0));
  for (std::size_t i = 0; i < before.size(); ++i)
    if (needs_gradient_[own.inputs[i].id] && gradient_id(own.inputs[i]) == before[i])
      fail(
          "layer {}: its rule gives operand {} no gradient; call accumulate for it, or do not list "
          "it",
          node_.layer, i + 1);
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
  if (dx.type.size() != x.type.size())
    fail("layer {}: the gradient of a {} tensor is {}; give it the tensor's own shape", node_.layer,
         to_string(x.type.dimensions()), to_string(dx.type.dimensions()));
  std::optional<Value>& sum = gradients_[x.id];
  sum = sum ? graph_.emit(op::Add{}, {*sum, dx}) : dx;
}

void Backward::accumulate(const Value& x, const Op& op, std::vector<Value> inputs) {
  if (needs_gradient_[x.id]) accumulate(x, graph_.emit(op, std::move(inputs)));
}

}  // namespace convlet
