#include "app/model/model_state.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "app/samples/table_inputs.h"
#include "app/tasks/classification/classification.h"
#include "app/tasks/multi_label/multi_label.h"
#include "data/image_view.h"
#include "runtime/system/fail.h"
#include "runtime/system/machine.h"
#include "runtime/system/text.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

std::shared_ptr<const Task> objective_for(ObjectiveKind kind, const Classes& classes) {
  check_class_names(classes.names, kind == ObjectiveKind::classification ? 2 : 1);
  if (kind == ObjectiveKind::classification) return std::make_shared<Classification>(classes);
  if (kind == ObjectiveKind::multi_label) return std::make_shared<MultiLabel>(classes.names);
  return std::make_shared<Regression>(classes.names, TargetScale::of({}, classes.names.size()));
}

}  // namespace

ModelState::ModelState(ModelText text, ImageShape shape, Classes classes, ObjectiveKind kind)
    : NetworkState(std::move(text), shape, objective_for(kind, classes)),
      classes(std::move(classes)) {
  if (kind == ObjectiveKind::regression)
    target_scale = TargetScale::of({}, this->classes.names.size());
}

void ModelState::load_into(Memory& memory) const {
  NetworkState::load_into(memory);
  memory.stand_ins =
      is_table() ? normalization.for_channels(architecture.image.c).mean : std::vector<float>();
}

void ModelState::freeze(const std::vector<std::string>& layers) {
  set_frozen(layers);
  for (ModelState& member : members) member.freeze(layers);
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

}  // namespace convlet
