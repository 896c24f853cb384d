#include "model/model_state.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/image_view.h"
#include "data/table_inputs.h"
#include "model/objectives/classification.h"
#include "model/objectives/multi_label.h"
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

std::shared_ptr<const Objective> objective_for(ObjectiveKind kind, const Classes& classes) {
  check_class_names(classes.names, kind == ObjectiveKind::classification ? 2 : 1);
  if (kind == ObjectiveKind::classification) return std::make_shared<Classification>(classes);
  if (kind == ObjectiveKind::multi_label) return std::make_shared<MultiLabel>(classes.names);
  return std::make_shared<Regression>(classes.names, TargetScale::of({}, classes.names.size()));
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

// A job that runs only some layers has room only up to the last weight that it uses.
void ModelState::load_into(Memory& memory) const {
  const auto write = [&](Region region, std::span<const float> all) {
    memory.write(region, all.first(std::min(all.size(), memory.size(region))));
  };
  write(Region::parameters, values.parameters);
  write(Region::statistics, values.statistics);
  auto [both, deviation] = normalization.for_channels(architecture.image.c);
  memory.stand_ins = is_table() ? both : std::vector<float>();
  both.insert(both.end(), deviation.begin(), deviation.end());
  write(Region::normalization, both);
}

void WeightValues::read_from(const Memory& memory) {
  for (const auto& [region, values] :
       {std::pair{Region::parameters, std::span(parameters)}, {Region::statistics, statistics}})
    memory.read(region, values.first(std::min(values.size(), memory.size(region))));
}

ModelState::ModelState(ModelText text, ImageShape shape, Classes classes, ObjectiveKind kind)
    : classes(std::move(classes)),
      objective(objective_for(kind, this->classes)),
      architecture{std::move(text), checked_image_type(shape), objective->outputs()} {
  if (kind == ObjectiveKind::multi_label) architecture.outputs_are = "labels";
  if (kind == ObjectiveKind::regression) {
    architecture.outputs_are = "to predict, a mean and a noise for each target";
    target_scale = TargetScale::of({}, this->classes.names.size());
  }
  outline = build_network(architecture, Mode::evaluate, 1);
}

std::optional<PixelSpec> ModelState::pixel_spec() const {
  std::optional<PixelSpec> pixels = preparation.pixels;
  if (pixels && pixels->scale == NumberScale::pixels && is_imported())
    pixels->takes_any_floats = normalization.is_identity();
  return pixels;
}

DataSpec ModelState::data_spec() const {
  DataSpec spec{.objective = kind(),
                .classes = classes.names_unless(kind() == ObjectiveKind::regression),
                .shape = shape(),
                .resize = preparation.resize,
                .invert = preparation.invert,
                .pixels = pixel_spec(),
                .table = preparation.table,
                .grouping = record.grouping,
                .resample = preparation.resample};
  // A model that never saw a table's header may still know its targets by name.
  if (spec.table.names_of(ColumnType::target).empty() && kind() != ObjectiveKind::classification &&
      classes.names != numbered_targets(classes.names.size()))
    for (const std::string& name : classes.names)
      spec.table.others.push_back({.name = name, .type = ColumnType::target});
  return spec;
}

DatasetOptions ModelState::data_options() const {
  DatasetOptions options{
      .shape = shape(), .resize = preparation.resize, .invert = preparation.invert};
  options.glyphs = preparation.glyphs;
  options.objective = kind();
  options.spec = data_spec();
  return options;
}

std::string ModelState::assumption_warning() const {
  std::string options;
  for (const auto& [key, value] : assumed)
    if (key != "resample")
      options += (options.empty() ? "" : " ") + option(printable(key), printable(value)).text();
  if (options.empty()) return {};
  return fmt::format(
      "{} may answer wrongly, since its import only assumed how images are prepared ({}); import "
      "it again with the same to confirm that, or with the options that it was trained with",
      name, options);
}

std::string ModelState::filter_warning() const {
  if (!assumed.contains("resample")) return {};
  return fmt::format(
      "images were resized for {} with a filter that its import only assumed; import it again with "
      "the one that it was trained with: {} for Pillow and torchvision, {} for OpenCV and "
      "tf.image, or {} for Keras's load_img",
      name, option("resample", "bilinear"), option("resample", "bilinear-no-antialias"),
      option("resample", "nearest"));
}

bool ModelState::has_learnt(std::span<const Weight> weights) const {
  return std::ranges::any_of(weights, [&](const Weight& weight) {
    return std::ranges::any_of(values.of(weight), [&](float value) {
      return std::abs(value - weight.init.centre) > 1.0001F * weight.init.spread;
    });
  });
}

void ModelState::set_target_scale(TargetScale scale) {
  target_scale = std::move(scale);
  objective = std::make_shared<Regression>(classes.names, target_scale);
}

std::vector<const ModelState*> ModelState::with_members() const {
  std::vector all{this};
  for (const ModelState& member : members) all.push_back(&member);
  return all;
}

std::size_t ModelState::parameter_count(bool only_frozen) const {
  std::size_t count = 0;
  for (const Weight& weight : outline.weights)
    if (!weight.is_statistic && (weight.frozen || !only_frozen)) count += weight.type.size();
  return count;
}

std::map<std::string, Tensor> ModelState::tensors() const {
  std::map<std::string, Tensor> all;
  for (const Weight& weight : outline.weights) {
    Tensor& tensor =
        all[weight.name] = {weight.type.dimensions(), std::vector<float>(weight.type.size())};
    to_channels_first(weight.type, values.of(weight).data(), tensor.values().data());
  }
  return all;
}

// The mean of a maximum is above the maximum of the means, so no scale makes up for such a dropout.
bool ModelState::has_dropout_before_max_pool() const {
  const Graph graph = build_network(architecture, Mode::sample, 1).graph;
  std::vector<bool> thinned(graph.value_count());
  for (const Node& node : graph.nodes) {
    const auto* dropout = std::get_if<op::Dropout>(&node.op);
    const bool takes_thinned =
        std::ranges::any_of(node.inputs, [&](const Value& input) { return thinned[input.id]; });
    if (takes_thinned && std::holds_alternative<op::MaxPool>(node.op)) return true;
    // A convolution averages the holes away, and a whole channel is pooled alike either way.
    thinned[node.outputs[0].id] = (dropout != nullptr && !dropout->whole_channels) ||
                                  (takes_thinned && !std::holds_alternative<op::Conv>(node.op));
  }
  return false;
}

void ModelState::check_room_for_weights(std::size_t count) {
  const std::size_t bytes = sizeof(float) * count;
  if (bytes > usable_memory() / 2)
    fail(ErrorKind::memory,
         "the model's weights alone take {} of the {} of memory; use smaller layers",
         format_bytes(bytes), format_bytes(usable_memory()));
}

WeightValues ModelState::blank_values() const {
  check_room_for_weights(outline.parameter_size);
  return {std::vector<float>(outline.parameter_size), std::vector<float>(outline.statistics_size)};
}

void ModelState::require_dropout() const {
  if (outline.dropout_layers == 0)
    fail(ErrorKind::option,
         "MC dropout needs dropout, and {} has none; train a model with a layer such as "
         "dropout(0.25), add one when you import it, or leave out {}",
         name, option("mc_samples"));
}

void ModelState::check_shape(const Dataset::Impl& data) const {
  if (is_table() && data.is_table() && !have_same_inputs(data.table, preparation.table))
    fail(
        "{} was read with other columns or categories than the model's; open it with "
        "Model::data_options",
        data.name);
  if (data.shape != shape())
    fail("{} has images of {}, but the model takes {}; open it with Model::data_options", data.name,
         data.shape.to_string(), shape().to_string());
}

void ModelState::check_images(const ImageView& images) const {
  if (images.shape != shape())
    fail("the model takes images of {}, not {}", shape().to_string(), images.shape.to_string());
  check_view(images);
}

ImageView ModelState::view_of(const Tensor& images) const {
  TensorType wanted = architecture.image;
  wanted.n = images.shape().empty() ? 0 : static_cast<int>(images.shape()[0]);
  if (images.shape() != wanted.dimensions())
    fail("the model takes a tensor of Nx{}, not {}", shape().to_string(),
         to_string(images.shape()));
  return {images.values().data(), PixelType::float32, static_cast<std::size_t>(wanted.n), shape(),
          true};
}

void ModelState::freeze(const std::vector<std::string>& layers) {
  Architecture changed = architecture;
  const auto outline_with = [&](std::vector<std::string> frozen) {
    changed.frozen = std::move(frozen);
    return build_network(changed, Mode::evaluate, 1);
  };
  for (const std::string& layer : layers)
    if (std::ranges::none_of(outline_with({layer}).weights, &Weight::frozen))
      fail_option("freeze",
                  "the model has no weights in '{}' to freeze; leave it out, or give layers as "
                  "`convlet explain` names them",
                  printable(layer));
  Network after = outline_with(layers);
  if (after.parameter_size == 0)
    fail_option("freeze", "with every layer frozen, the model has nothing to learn; freeze fewer");

  WeightValues moved{std::vector<float>(after.parameter_size),
                     std::vector<float>(after.statistics_size)};
  for (std::size_t i = 0; i < after.weights.size(); ++i)
    std::ranges::copy(values.of(outline.weights[i]), moved.of(after.weights[i]).begin());
  architecture = std::move(changed);
  outline = std::move(after);
  values = std::move(moved);
  for (ModelState& member : members) member.freeze(layers);
}

}  // namespace convlet
