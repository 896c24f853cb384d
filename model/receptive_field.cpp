#include "model/receptive_field.h"

#include <algorithm>
#include <numeric>

#include "runtime/system/fail.h"

namespace convlet {
namespace {

const Window* window_of(const Op& op) {
  return std::visit(
      [](const auto& one) -> const Window* {
        if constexpr (requires { one.window; }) return &one.window;
        return nullptr;
      },
      op);
}

/// Goes back from the result. beyond[v] is how many of v's pixels past a tile's edge are needed.
ReceptiveField::Axis along(const Network& network, int input_side, int TensorType::*side,
                           WindowAxis Window::*window_axis) {
  const Graph& graph = network.graph;
  std::vector<int> beyond(graph.value_count());
  int stride = 1;
  for (std::size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    const Value &x = node.inputs[0], &y = node.outputs[0];
    if (y.type.*side == 1) continue;
    stride = std::lcm(stride, std::max(input_side / y.type.*side, 1));
    int needed = divide_up(beyond[y.id] * x.type.*side, y.type.*side);
    if (const Window* window = window_of(node.op)) {
      const WindowAxis& axis = window->*window_axis;
      needed += std::max(axis.pad_before, axis.extent() - axis.stride - axis.pad_before);
    }
    if (const auto* upsample = std::get_if<op::Upsample>(&node.op);
        upsample != nullptr && upsample->bilinear)
      ++needed;
    for (const Value& input : node.inputs) beyond[input.id] = std::max(beyond[input.id], needed);
  }
  return {stride, round_up(beyond[graph.nodes[0].inputs[0].id], stride)};
}

}  // namespace

ReceptiveField receptive_field(const Architecture& architecture) {
  // At twice the size, only a global pooling leaves a single pixel.
  Architecture doubled = architecture;
  doubled.image.h *= 2;
  doubled.image.w *= 2;
  const Network network = build_network(doubled, Mode::evaluate, 1);
  if (!std::ranges::equal(network.weights, build_network(architecture, Mode::evaluate, 1).weights,
                          {}, &Weight::type, &Weight::type))
    fail("the model flattens an image, so it takes only one size; use convolutions in its place");

  const auto is_global = [](const Node& node) {
    const auto* upsample = std::get_if<op::Upsample>(&node.op);
    const TensorType& y = node.outputs[0].type;
    return (upsample != nullptr && upsample->align_corners) ||
           (window_of(node.op) != nullptr && y.h * y.w == 1);
  };
  return {along(network, doubled.image.h, &TensorType::h, &Window::y),
          along(network, doubled.image.w, &TensorType::w, &Window::x),
          std::ranges::none_of(network.graph.nodes, is_global)};
}

double values_per_pixel(const Architecture& architecture, Mode mode) {
  const Graph graph = build_network(architecture, mode, 1).graph;
  const std::size_t end = graph.nodes.size();
  // A value from before the first dropout that a pass reads must last through all the passes.
  std::vector<bool> varies(graph.value_count());
  std::vector<std::size_t> last_use(graph.value_count());
  for (std::size_t i = 0; i < end; ++i) {
    const Node& node = graph.nodes[i];
    const bool repeats = std::holds_alternative<op::Dropout>(node.op) ||
                         std::ranges::any_of(node.inputs, [&](auto& x) { return varies[x.id]; });
    varies[node.outputs[0].id] = repeats;
    last_use[node.outputs[0].id] = i;
    for (const Value& x : node.inputs)
      last_use[x.id] = std::max(last_use[x.id], repeats && !varies[x.id] ? end : i);
  }
  std::vector<double> freed_after(end + 1);
  double live = 0, peak = 0;
  for (std::size_t i = 0; i < end; ++i) {
    const Value& y = graph.nodes[i].outputs[0];
    freed_after[last_use[y.id]] += y.type.size();
    peak = std::max(peak, live += y.type.size());
    live -= freed_after[i];
  }
  return peak / architecture.image.h / architecture.image.w;
}

}  // namespace convlet
