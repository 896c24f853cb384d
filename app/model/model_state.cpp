#include "app/model/model_state.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "app/samples/table_inputs.h"
#include "app/tasks/registry.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

std::shared_ptr<const Objective> checked_objective(const Task& task, const TargetNames& targets) {
  check_class_names(targets.names, task.format.is_class_index || task.format.is_mask ? 2 : 1);
  if (task.format.is_mask && targets.names.size() > ignored_pixel)
    fail("a model for masks may have {} classes, not {}", int{ignored_pixel}, targets.names.size());
  return task.make_objective(static_cast<int>(targets.names.size()));
}

}  // namespace

ModelState::ModelState(ModelText text, ImageShape shape, TargetNames targets, ObjectiveKind kind)
    : NetworkState(std::move(text), shape, checked_objective(task_of(kind), targets)),
      targets(std::move(targets)),
      task_(&task_of(kind)) {}

void ModelState::refuse_if_per_pixel(std::string_view what, std::string_view instead) const {
  if (architecture.per_pixel)
    fail(ErrorKind::option, "{} does not apply to {}, which predicts masks; {}", what, name,
         instead);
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
  if (pixels && pixels->type == PixelType::uint16 && !preparation.invert)
    pixels->highest_mean =
        std::ranges::max(normalization.mean) + 10 * std::ranges::max(normalization.deviation);
  return pixels;
}

DataSpec ModelState::data_spec() const {
  DataSpec spec{.objective = kind(),
                .classes = targets.class_names(kind()),
                .shape = shape(),
                .resize = preparation.resize,
                .invert = preparation.invert,
                .pixels = pixel_spec(),
                .table = preparation.table,
                .grouping = record.grouping,
                .resample = preparation.resample,
                .masks = preparation.masks};
  // A model that was not trained on a table may still have names for its targets.
  if (spec.table.names_of(ColumnType::target).empty() && !task().format.is_class_index &&
      !task().format.is_mask && targets.names != numbered_targets(targets.names.size()))
    for (const std::string& name : targets.names)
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
  if (data.masks && architecture.per_pixel && data.targets.names != targets.names)
    fail("{} was read with other classes than the model's; open it with Model::data_options",
         data.name);
  if (!takes(data.shape))
    fail("{} has images of {}, but the model takes {}; open it with Model::data_options", data.name,
         data.shape.to_string(), shape().to_string());
}

}  // namespace convlet
