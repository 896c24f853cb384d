#include "model/network_state.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/image_view.h"
#include "runtime/graph/random.h"
#include "runtime/system/fail.h"
#include "runtime/system/machine.h"
#include "runtime/system/text.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

TensorType checked_image_type(ImageShape shape) {
  if (std::min({shape.channels, shape.height, shape.width}) < 1 ||
      1.0 * shape.channels * shape.height * shape.width > max_image_values)
    fail("a model cannot take images of {}; they need 1 to {} values", shape.to_string(),
         max_image_values);
  return image_type(shape);
}

}  // namespace

std::span<float> WeightValues::of(const Weight& weight) {
  return std::span(weight.location.region == Region::parameters ? parameters : statistics)
      .subspan(weight.location.offset, weight.type.size());
}

std::span<const float> WeightValues::of(const Weight& weight) const {
  return std::span(weight.location.region == Region::parameters ? parameters : statistics)
      .subspan(weight.location.offset, weight.type.size());
}

bool WeightValues::all_finite() const {
  const auto finite = [](float value) { return std::isfinite(value); };
  return std::ranges::all_of(parameters, finite) && std::ranges::all_of(statistics, finite);
}

void WeightValues::read_from(const Memory& memory) {
  for (const auto& [region, values] :
       {std::pair{Region::parameters, std::span(parameters)}, {Region::statistics, statistics}})
    memory.read(region, values.first(std::min(values.size(), memory.size(region))));
}

NetworkState::NetworkState(ModelText text, ImageShape shape,
                           std::shared_ptr<const Objective> trained_for,
                           std::vector<LayerKind> own_layers)
    : objective(std::move(trained_for)),
      architecture{.text = std::move(text),
                   .image = checked_image_type(shape),
                   .outputs = objective->outputs(),
                   .outputs_are = objective->outputs_are(),
                   .own_layers = std::move(own_layers),
                   .per_pixel = objective->is_per_pixel()},
      shape_graph(build_network(architecture, Mode::evaluate, 1)) {
  if (shape_graph.own_layers.empty()) return;
  const Network of_two = build_network(architecture, Mode::evaluate, 2);
  for (std::size_t i = 0; i < shape_graph.weights.size(); ++i)
    if (i >= of_two.weights.size() || of_two.weights[i].type != shape_graph.weights[i].type)
      fail(
          "the shape of {} depends on the batch size; give it one such as "
          "TensorType::vector(x.type.c)",
          shape_graph.weights[i].name);
}

void NetworkState::require_dropout() const {
  if (shape_graph.dropout_layers == 0)
    fail(ErrorKind::option,
         "MC dropout needs dropout, and {0} has none; train a model with a layer such as "
         "dropout(0.25), import it with {2}, or leave out {1}",
         name, option("mc_samples"), option("dropout", 0.2));
}

std::size_t NetworkState::parameter_count(bool only_frozen) const {
  std::size_t count = 0;
  for (const Weight& weight : shape_graph.weights)
    if (!weight.is_statistic && (weight.frozen || !only_frozen)) count += weight.type.size();
  return count;
}

std::map<std::string, Tensor> NetworkState::tensors() const {
  std::map<std::string, Tensor> all;
  for (const Weight& weight : shape_graph.weights) {
    Tensor& tensor =
        all[weight.name] = {weight.type.dimensions(), std::vector<float>(weight.type.size())};
    to_channels_first(weight.type, values.of(weight).data(), tensor.values().data());
  }
  return all;
}

// E[max] > max E, so no fixed scale can stand in for a dropout before a max-pool.
bool NetworkState::has_dropout_before_max_pool() const {
  const Graph graph = build_network(architecture, Mode::sample, 1).graph;
  std::vector<bool> thinned(graph.value_count());
  for (const Node& node : graph.nodes) {
    const auto* dropout = std::get_if<op::Dropout>(&node.op);
    const bool takes_thinned =
        std::ranges::any_of(node.inputs, [&](const Value& input) { return thinned[input.id]; });
    if (takes_thinned && std::holds_alternative<op::MaxPool>(node.op)) return true;
    // A convolution averages the dropped values away, and dropping whole channels commutes with
    // pooling.
    thinned[node.outputs[0].id] = (dropout != nullptr && !dropout->whole_channels) ||
                                  (takes_thinned && !std::holds_alternative<op::Conv>(node.op));
  }
  return false;
}

void NetworkState::check_room_for_weights(std::size_t count) {
  const std::size_t bytes = sizeof(float) * count;
  if (bytes > usable_memory() / 2)
    fail(ErrorKind::memory,
         "the model's weights alone take {} of the {} of memory; use smaller layers",
         format_bytes(bytes), format_bytes(usable_memory()));
}

WeightValues NetworkState::blank_values() const {
  check_room_for_weights(shape_graph.parameter_size);
  return {std::vector<float>(shape_graph.parameter_size),
          std::vector<float>(shape_graph.statistics_size)};
}

WeightValues NetworkState::random_values(std::uint64_t seed) const {
  WeightValues values = blank_values();
  std::uint32_t index = 0;
  for (const Weight& weight : shape_graph.weights) {
    RandomStream random(seed, RandomStream::Purpose::weights, index++);
    for (float& value : values.of(weight))
      value =
          weight.init.centre + weight.init.spread * static_cast<float>(2 * random.uniform() - 1);
  }
  return values;
}

// A job that runs only some layers has room only up to the last weight that it uses.
void NetworkState::load_into(Memory& memory) const {
  const auto write = [&](Region region, std::span<const float> all) {
    memory.write(region, all.first(std::min(all.size(), memory.size(region))));
  };
  write(Region::parameters, values.parameters);
  write(Region::statistics, values.statistics);
  auto [both, deviation] = normalization.for_channels(architecture.image.c);
  both.insert(both.end(), deviation.begin(), deviation.end());
  write(Region::normalization, both);
}

void NetworkState::set_frozen(const std::vector<std::string>& layers) {
  Architecture changed = architecture;
  const auto shape_graph_with = [&](std::vector<std::string> frozen) {
    changed.frozen = std::move(frozen);
    return build_network(changed, Mode::evaluate, 1);
  };
  for (const std::string& layer : layers)
    if (std::ranges::none_of(shape_graph_with({layer}).weights, &Weight::frozen))
      fail_option("freeze",
                  "the model has no weights in '{}' to freeze; leave it out, or give layers as "
                  "`convlet explain` names them",
                  printable(layer));
  Network after = shape_graph_with(layers);
  if (after.parameter_size == 0)
    fail_option("freeze", "with every layer frozen, the model has nothing to learn; freeze fewer");

  WeightValues moved{std::vector<float>(after.parameter_size),
                     std::vector<float>(after.statistics_size)};
  for (std::size_t i = 0; i < after.weights.size(); ++i)
    std::ranges::copy(values.of(shape_graph.weights[i]), moved.of(after.weights[i]).begin());
  architecture = std::move(changed);
  shape_graph = std::move(after);
  values = std::move(moved);
}

void NetworkState::check_images(const ImageView& images) const {
  if (!takes(images.shape))
    fail("the model takes images of {}, not {}", shape().to_string(), images.shape.to_string());
  check_view(images);
}

ImageView NetworkState::view_of(const Tensor& images) const {
  TensorType wanted = architecture.image;
  wanted.n = images.shape().empty() ? 0 : static_cast<int>(images.shape()[0]);
  if (architecture.per_pixel && images.shape().size() == 4)
    wanted.h = static_cast<int>(images.shape()[2]), wanted.w = static_cast<int>(images.shape()[3]);
  if (images.shape() != wanted.dimensions())
    fail("the model takes a tensor of Nx{}, not {}", shape().to_string(),
         to_string(images.shape()));
  return {images.values().data(),
          PixelType::float32,
          static_cast<std::size_t>(wanted.n),
          {wanted.c, wanted.h, wanted.w},
          true};
}

}  // namespace convlet
