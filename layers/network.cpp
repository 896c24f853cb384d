#include "convlet/core/network.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "layers/network_builder.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

/// Whether the later layers read nothing from before the stage but its result.
bool is_cut(const Graph& graph, const Stage& stage) {
  std::vector<bool> earlier(graph.value_count());
  for (const Node& node : std::span(graph.nodes).first(stage.nodes))
    for (const Value& output : node.outputs) earlier[output.id] = output.id != stage.result.id;
  return std::ranges::none_of(std::span(graph.nodes).subspan(stage.nodes), [&](const Node& node) {
    return std::ranges::any_of(node.inputs, [&](const Value& x) { return earlier[x.id]; });
  });
}

std::optional<Stage> find_features(const Network& network) {
  for (auto stage = network.stages.rbegin(); stage != network.stages.rend(); ++stage)
    if (stage->is_fixed && is_cut(network.graph, *stage)) return *stage;
  return std::nullopt;
}

std::optional<Value> find_last_features(const Graph& graph) {
  const auto mixes = [](const Node& node) {
    return std::holds_alternative<op::Linear>(node.op) || std::holds_alternative<op::Conv>(node.op);
  };
  if (std::ranges::count_if(graph.nodes, mixes) < 2) return std::nullopt;
  const auto last = std::find_if(graph.nodes.rbegin(), graph.nodes.rend(), mixes);
  const Node& before = *std::next(last);
  const bool standardizes =
      std::holds_alternative<op::Scale>(before.op) && before.layer == "head.0";
  return (standardizes ? before : *last).inputs[0];
}

void check_ending(const Architecture& architecture, const TensorType& y) {
  const ModelText& text = architecture.text;
  const std::size_t place = text.layers().back().place;
  const TensorType wanted{y.n, architecture.image.h, architecture.image.w, architecture.outputs};
  if (architecture.per_pixel && y != wanted)
    text.fail_at(
        place,
        fmt::format("the model ends with {} values for each image, but needs {}, which is the {} "
                    "{} at each pixel; end it with conv(classes,1), after as many upsample as "
                    "pooling layers, and give each convolution padding=same",
                    sample_shape(y), sample_shape(wanted), wanted.c, architecture.outputs_are));
  if (!architecture.per_pixel && y == wanted && y.h * y.w > 1)
    text.fail_at(place, fmt::format("the model ends with {} values for each image, which is a "
                                    "mask; give it masks and {}, or end it with flatten dense",
                                    sample_shape(y), option("objective", "segmentation")));
  if (!architecture.per_pixel && (y.h * y.w != 1 || y.c != architecture.outputs))
    text.fail_at(
        place,
        fmt::format("the model ends with {} values for each image, but there are {} {}; end it "
                    "with {}",
                    sample_shape(y), architecture.outputs, architecture.outputs_are,
                    y.layout == Layout::matrix ? "a dense that has no size" : "flatten dense"));
}

}  // namespace

// PyTorch's default, so that learning rates carry over from there.
Init Init::for_fan_in(int inputs) { return {0, 1 / std::sqrt(static_cast<float>(inputs))}; }

Network build_network(const Architecture& architecture, Mode mode, int batch_size, DType pixels) {
  Network network;
  network.mode = mode;
  Graph& graph = network.graph;

  TensorType images = architecture.image;
  images.n = batch_size;
  images.dtype = pixels;
  const TensorType channels = TensorType::vector(images.c);
  graph.current_layer = "input";
  Value x =
      graph.emit(op::ScalePixels{}, {graph.input(images, {Region::images}),
                                     graph.input(channels, {Region::normalization}),
                                     graph.input(channels, {Region::normalization, images.c})});

  const ModelText& text = architecture.text;
  x = NetworkBuilder(architecture, network).build_model(x);
  check_ending(architecture, x.type);
  if (network.weights.empty())
    text.fail_at(text.end(),
                 fmt::format("the model has nothing to learn; end it with {}",
                             architecture.per_pixel ? "conv(classes,1)" : "flatten dense"));
  network.outputs = x;
  if (architecture.per_pixel) return network;
  network.features = find_features(network);
  network.last_features = find_last_features(graph);
  if (architecture.starts_at_features && network.features) {
    graph.nodes.erase(graph.nodes.begin(),
                      graph.nodes.begin() + static_cast<std::ptrdiff_t>(network.features->nodes));
    graph.place(network.features->result, {Region::images});
  }
  return network;
}

}  // namespace convlet
