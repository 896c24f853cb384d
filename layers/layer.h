#pragma once

#include <string>
#include <string_view>

#include "layers/arguments.h"
#include "layers/network.h"

namespace convlet {

/// What a layer's function works with: its arguments, the graph to add to, and weights in its name.
/// A layer owns no memory and knows no device.
class Layer {
 public:
  /// Builds `layers` one after another and appends their full text to `text`. A layer with no name
  /// is called `prefix` and its index, as in PyTorch's nn.Sequential.
  static Value build_sequence(const Architecture& architecture, Network& network,
                              const std::vector<Term>& layers, const std::string& prefix, Value x,
                              std::string& text);

  Arguments arguments;
  Network& network;
  Graph& graph;

  Value parameter(std::string_view name, const TensorType& type, Init init);
  Value statistic(std::string_view name, const TensorType& type, Init init);

  /// Builds the layers that are the value of an argument.
  Value build_argument(std::string_view key, const Value& x);

  void require_image(const Value& x) const;
  /// The window of `size`, `stride` and `padding`. Fails if it does not fit the image.
  Window window_over(const Value& x, std::array<int, 2> dilation = {1, 1}) const;
  TensorType windowed_type(const Value& x, const Window& window, int channels) const;

 private:
  Layer(const Architecture& architecture, Network& network, Arguments arguments, std::string name);
  Value add_weight(std::string_view name, const TensorType& type, Init init, Region region,
                   int& size);

  const Architecture& architecture_;
  std::string name_;
};

/// One sample's sizes: "32x26x26"
std::string sample_shape(const Value& x);

}  // namespace convlet
