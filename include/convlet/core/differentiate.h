// Reverse-mode differentiation. It walks the nodes backwards, and each node's rule appends the
// nodes of its gradient to the same graph. The rules are in layers/, beside the forward ops.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "convlet/core/graph.h"

namespace convlet {

/// What a gradient rule sees: one forward node, and the gradients found so far.
class Backward {
 public:
  /// `dy` is the gradient of the node's first output.
  using Rule = void (*)(const Op& op, Backward& g, const Value& dy);

  /// Given the gradient `dy` of `y`, computes every parameter's into Region::gradients.
  static void differentiate(Graph& graph, const Value& y, const Value& dy, Rule rule);

  /// The same for the gradient of `x` alone. None if `y` does not depend on it.
  static std::optional<Value> gradient_of(const Value& x, Graph& graph, const Value& y,
                                          const Value& dy, Rule rule);

  Graph& graph() { return graph_; }

  template <std::size_t Count>
  std::array<Value, Count> inputs() const {
    std::array<Value, Count> values;
    for (std::size_t i = 0; i < Count; ++i) values[i] = node_.inputs.at(i);
    return values;
  }
  std::optional<Value> optional_input(std::size_t index) const;
  const std::vector<Value>& all_inputs() const { return node_.inputs; }
  Value output(std::size_t index = 0) const { return node_.outputs[index]; }
  /// The gradient of an output. It is zeros if the loss does not depend on that output.
  Value output_gradient(std::size_t index);

  /// Adds `dx` to the gradient of `x`. A value that two nodes read gets a term from each.
  void accumulate(const Value& x, const Value& dx);
  /// The same, with dx = op(inputs).
  void accumulate(const Value& x, const Op& op, std::vector<Value> inputs);

 private:
  /// Gradients are wanted for the values that are marked, by id.
  Backward(Graph& graph, std::vector<bool> wanted);

  void propagate(const Value& y, const Value& dy, Rule rule);
  void apply(const OwnGradient& own);
  void place_gradients();

  Graph& graph_;
  Node node_;  // a copy: emitting moves the graph's nodes
  std::vector<bool> needs_gradient_;
  std::vector<std::optional<Value>> gradients_;
};

}  // namespace convlet
