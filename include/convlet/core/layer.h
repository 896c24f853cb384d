#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "convlet/core/arguments.h"
#include "convlet/core/network.h"

namespace convlet {

class NetworkBuilder;

/// What a layer's function works with: its arguments, the graph to add to, and weights in its name.
/// A layer owns no memory and knows no device.
class Layer {
 public:
  Layer(NetworkBuilder& builder, Arguments arguments, std::string name, bool frozen);

  Arguments arguments;
  Network& network;
  const bool frozen;
  /// What the layer reads. Only a join has more than one; the first is its function's `x`.
  std::vector<Value> inputs;

  /// Adds an op to the graph. If its inputs do not suit it, the error points at this layer.
  Value emit(const Op& op, std::vector<Value> operands);

  /// Returns a copy of `y`, which was computed from `operands`, with `rule` as its gradient. A
  /// layer needs this only if the gradients of its ops will not do. The rule gets the result's
  /// gradient, and calls Backward::accumulate for each operand. It runs after the layer's function
  /// has returned, so it must capture by value, and emit ops with Backward::graph.
  Value with_gradient(const Value& y, std::vector<Value> operands,
                      std::function<void(Backward& g, const Value& dy)> rule);

  Value parameter(std::string_view name, const TensorType& type, Init init);
  Value statistic(std::string_view name, const TensorType& type, Init init);

  /// Builds the layers that are the value of an argument.
  Value build_argument(std::string_view key, const Value& x);

  void require_image(const Value& x) const;
  /// The window of `size`, `stride` and `padding`.
  Window window_over(const Value& x, std::array<int, 2> dilation = {1, 1}) const;

 private:
  Value add_weight(std::string_view name, const TensorType& type, Init init, bool is_statistic);

  NetworkBuilder& builder_;
  std::string name_;
};

}  // namespace convlet
