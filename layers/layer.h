#pragma once

#include <string>
#include <string_view>

#include "layers/language/arguments.h"
#include "layers/network.h"

namespace convlet {

/// What a layer's function works with: its arguments, the graph to add to, and weights in its name.
/// A layer owns no memory and knows no device.
class Layer {
 public:
  /// Builds the model's layers one after another.
  static Value build_model(const Architecture& architecture, Network& network, Value x);

  Arguments arguments;
  Network& network;
  Graph& graph;
  const bool frozen;

  Value parameter(std::string_view name, const TensorType& type, Init init);
  Value statistic(std::string_view name, const TensorType& type, Init init);

  /// Builds the layers that are the value of an argument.
  Value build_argument(std::string_view key, const Value& x);

  void require_image(const Value& x) const;
  /// The window of `size`, `stride` and `padding`. Fails if it does not fit the image.
  Window window_over(const Value& x, std::array<int, 2> dilation = {1, 1}) const;
  TensorType windowed_type(const Value& x, const Window& window, int channels) const;

 private:
  Layer(const Architecture& architecture, Network& network, Arguments arguments, std::string name,
        bool frozen);
  /// Appends the layer's full text to `text`. Without a name it is called `place`, as in PyTorch's
  /// nn.Sequential.
  static Value build(const Architecture& architecture, Network& network, const Term& term,
                     const std::string& place, bool in_frozen, const Value& x, std::string& text);
  Value add_weight(std::string_view name, const TensorType& type, Init init, bool is_statistic);

  const Architecture& architecture_;
  std::string name_;
};

/// Whether `name` is `layer`, or that of something in it: layer1.0.conv1 is in layer1.
inline bool lies_in(const std::string& name, const std::string& layer) {
  return name == layer || name.starts_with(layer + ".");
}

/// One sample's sizes: "32x26x26"
std::string sample_shape(const Value& x);

}  // namespace convlet
