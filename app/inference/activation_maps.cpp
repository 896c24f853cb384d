#include "app/inference/activation_maps.h"

#include <cmath>

#include "app/tasks/inference.h"
#include "data/pixel_types.h"
#include "layers/catalog.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

bool is_spatial(const Value& value) { return value.type.h * value.type.w > 1; }

Value result_of(const Network& network, const std::string& layer) {
  std::optional<Value> found;
  for (const Node& node : network.graph.nodes)
    if (lies_in(node.layer, layer)) found = node.outputs[0];
  for (const Stage& stage : network.stages)
    if (stage.layer == layer) found = stage.result;
  if (!found)
    fail_option("layer", "the model has no layer '{}'; `convlet explain` lists the names",
                printable(layer));
  if (!is_spatial(*found))
    fail_option("layer",
                "the result of layer '{}' has no height and width to draw; choose an earlier one",
                printable(layer));
  return *found;
}

/// Region::targets picks the logit. A goes to Region::features, and its gradient to
/// Region::results.
Graph cam_graph(const Architecture& architecture, const std::string& layer, Mode mode, int size,
                DType pixels) {
  Network network = build_network(architecture, mode, size, pixels);
  Graph& graph = network.graph;
  const Value activations = result_of(network, layer);
  const Value picked = graph.input(network.outputs.type, {Region::targets});
  const std::optional<Value> gradient =
      Backward::gradient_of(activations, graph, network.outputs, picked, backward_any);
  if (!gradient)
    fail_option("layer", "the classes do not depend on layer '{}'; choose another",
                printable(layer));
  graph.copy_to(activations, {Region::features});
  graph.copy_to(*gradient, {Region::results});
  return std::move(graph);
}

/// Adds one pass's map to `sums`, and its square to `squares`.
void add_map(std::span<const float> activations, std::span<const float> gradients,
             std::span<float> sums, std::span<float> squares) {
  const std::size_t pixels = sums.size();
  const std::size_t channels = activations.size() / pixels;
  for (std::size_t p = 0; p < pixels; ++p) {
    double heat = 0;
    for (std::size_t i = p * channels; i < (p + 1) * channels; ++i)
      heat += double{gradients[i]} * activations[i];
    sums[p] += static_cast<float>(std::max(heat, 0.0));
    squares[p] += static_cast<float>(heat > 0 ? heat * heat : 0);
  }
}

/// Turns the sums into the mean map, scaled to a peak of 1, and the squares into its standard
/// deviation on the same scale.
void finish_map(std::span<float> sums, std::span<float> squares, int passes) {
  const float peak = std::ranges::max(sums);
  for (std::size_t p = 0; p < sums.size() && peak > 0; ++p) {
    squares[p] = std::sqrt(std::max(0.0F, squares[p] * passes - sums[p] * sums[p])) / peak;
    sums[p] /= peak;
  }
}

void compute_maps(const ModelState& model, const Feed& images, const PredictOptions& options,
                  OpenDevice& open, Heatmaps& result) {
  const TensorType type = result_of(model.shape_graph, result.layer).type;
  const std::size_t size = type.size();
  const std::size_t pixels = type.rows();
  const std::size_t classes = model.architecture.outputs;
  const int mc_samples = options.mc_samples.value_or(0);
  const Mode mode = mc_samples > 0 ? Mode::sample : Mode::evaluate;
  const int batch_size = usable_batch_size(std::min(options.batch_size, 16), images.count);
  const Workload workload{
      .batch_size = batch_size,
      .host_bytes = 2 * sizeof(float) * (batch_size * size + images.count * pixels),
      .graphs =
          [&](int micro_batch_size) {
            Graphs graphs;
            for (const int part : part_sizes(images.count, micro_batch_size))
              graphs[{PlanKey::inference, part}] =
                  cam_graph(model.architecture, result.layer, mode, part, images.pixels);
            return graphs;
          },
      .size =
          JobSize{.samples = static_cast<double>(images.count), .passes = std::max(mc_samples, 1)}};
  Engine engine = Engine::start(workload, open);

  const Feed with_classes{
      images.pixels, images.count, [&](Memory& memory, int first, int count) {
        images.write(memory, first, count);
        std::vector<float> one_hot(count * classes);
        for (int i = 0; i < count; ++i)
          one_hot[i * classes + result.classes[first + i]] = model.task().inference.heat_direction(
              model, result.predictions[first + i], result.classes[first + i]);
        memory.write(Region::targets, one_hot);
      }};
  const Passes passes{std::max(mc_samples, 1), options.seed, options.should_stop};
  result.maps = {{images.count, type.h, type.w}, std::vector<float>(images.count * pixels)};
  Tensor squares = result.maps;
  std::vector<float> activations;
  for (const ModelState* member : model.with_members()) {
    member->load_into(engine.memory);
    infer(engine, with_classes, type.size(), passes,
          [&](int first, int /*pass*/, std::span<const float> gradients) {
            activations.resize(gradients.size());
            engine.memory.read(Region::features, activations);
            for (std::size_t i = 0; i * size < gradients.size(); ++i) {
              const std::span sums = result.maps.values().subspan((first + i) * pixels, pixels);
              const std::span its_squares = squares.values().subspan((first + i) * pixels, pixels);
              add_map(std::span(activations).subspan(i * size, size),
                      gradients.subspan(i * size, size), sums, its_squares);
            }
          });
  }
  const int all_passes = passes.count * static_cast<int>(model.members.size() + 1);
  for (std::size_t first = 0; first < squares.values().size(); first += pixels)
    finish_map(result.maps.values().subspan(first, pixels), squares.values().subspan(first, pixels),
               all_passes);
  if (all_passes > 1) result.disagreement = std::move(squares);
}

}  // namespace

std::string last_spatial_layer(const ModelState& model) {
  const Network& shape_graph = model.shape_graph;
  const auto first_conv = std::ranges::find_if(shape_graph.graph.nodes, [](const Node& node) {
    return std::holds_alternative<op::Conv>(node.op);
  });
  std::string layer;
  for (const Stage& stage : shape_graph.stages)
    if (is_spatial(stage.result) &&
        std::cmp_greater(stage.nodes, first_conv - shape_graph.graph.nodes.begin()))
      layer = stage.layer;
  return layer;
}

Picture with_heat(Picture picture, const Tensor& maps, std::size_t index) {
  const ImageShape shape{3, picture.shape.height, picture.shape.width};
  convert(picture, shape, Resize::stretch);
  Picture heat = Picture::black(
      {1, static_cast<int>(maps.shape()[1]), static_cast<int>(maps.shape()[2])}, DType::f32);
  const std::size_t pixels = heat.pixels.size() / sizeof(float);
  std::ranges::copy(maps.values().subspan(index * pixels, pixels),
                    values_in<float>(heat.pixels).begin());
  convert(heat, {1, shape.height, shape.width}, Resize::stretch);

  // Cold places are dimmed, and warm ones go through red to yellow.
  std::uint8_t* colour = picture.pixels.data();
  for (const float value : values_in<float>(heat.pixels)) {
    const double warmth = std::clamp(value, 0.0F, 1.0F);
    const double grey = (colour[0] + colour[1] + colour[2]) / 3.0;
    for (const double tint : {2 * warmth, 2 * warmth - 1, 0.35 - warmth})
      *colour++ =
          nearest_pixel<std::uint8_t>(0.45 * grey + 0.55 * 255 * std::clamp(tint, 0.0, 1.0));
  }
  return picture;
}

void activation_maps(const ModelState& model, const Feed& images, const PredictOptions& options,
                     OpenDevice& open, Heatmaps& result) {
  open.with_cpu_fallback([&] { compute_maps(model, images, options, open, result); });
}

}  // namespace convlet
