// The metadata entries that describe a model's layers, inputs and outputs.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "app/datasets/spec_file.h"
#include "app/model_file/model_file.h"
#include "app/samples/glyphs.h"
#include "app/samples/table_inputs.h"
#include "app/tasks/output.h"
#include "app/tasks/registry.h"

namespace convlet {
namespace {

using nlohmann::json;

constexpr std::array background_names{"mixed", "dark", "light"};

/// One value per channel, or a single one if all are equal and the images are not RGB. Checkpoints
/// compare the resulting text, so this rule must not change.
Normalization stored_normalization(const ModelState& model) {
  Normalization full = model.normalization.for_channels(model.shape().channels);
  const auto varies = [](const std::vector<float>& x) {
    return std::ranges::min(x) != std::ranges::max(x);
  };
  if (model.shape().channels == 3 || varies(full.mean) || varies(full.deviation)) return full;
  return {{full.mean[0]}, {full.deviation[0]}};
}

/// The parts of the data spec that no other entry has. Empty if there are none.
std::string data_spec_text(const Preparation& preparation) {
  nlohmann::ordered_json stored;
  if (const TableSpec& table = preparation.table; !table.inputs.empty() || !table.others.empty())
    stored["table"] = table_json(table, true);
  if (preparation.pixels && preparation.pixels->white > 0)
    stored["white"] = preparation.pixels->white;
  if (preparation.pixels && !preparation.pixels->unit.empty())
    stored["unit"] = preparation.pixels->unit;
  if (preparation.masks) stored["masks"] = masks_json(*preparation.masks);
  return stored.is_null() ? ""
                          : stored.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

std::string preprocessing_text(const ModelState& model) {
  const Normalization normalization = stored_normalization(model);
  json stored{{"pixel_range", {0, 1}},
              {"resize", name_of_value(model.preparation.resize, resize_names)},
              {"invert", model.preparation.invert},
              {"mean", normalization.mean},
              {"std", normalization.deviation},
              {"background", name_of_value(model.preparation.background, background_names)}};
  const PixelSpec pixels = model.preparation.pixels.value_or(PixelSpec{});
  if (pixels.type != PixelType::uint8)
    stored["pixel_type"] = name_of_value(pixels.type, pixel_type_names);
  if (pixels.scale != NumberScale::pixels)
    stored["number_scale"] = name_of_value(pixels.scale, number_scale_names);
  return stored.dump();
}

Metadata description_of(const ModelState& model) {
  Metadata metadata = NetworkFile::description(model);
  metadata["preprocessing"] = preprocessing_text(model);
  metadata["resample"] = name_of_value(model.preparation.resample, resample_names);
  metadata["classes"] = json(model.targets.names).dump();
  if (!model.assumed.empty()) metadata["assumed"] = json(model.assumed).dump();
  if (!model.targets.numbers.empty())
    metadata["class_numbers"] = json(model.targets.numbers).dump();
  if (const auto& frame = model.preparation.glyphs)
    metadata["glyphs"] =
        json{{"size", frame->size},       {"x", frame->x},           {"y", frame->y},
             {"by_mass", frame->by_mass}, {"stroke", frame->stroke}, {"dark_ink", frame->dark_ink}}
            .dump();
  if (model.kind() != default_objective) {
    json stored{{"kind", to_string(model.kind())}};
    model.task().files.write_objective(model, stored);
    metadata["objective"] = stored.dump();
  }
  if (const std::string spec = data_spec_text(model.preparation); !spec.empty())
    metadata["data_spec"] = spec;
  if (!model.members.empty()) metadata["members"] = std::to_string(model.members.size() + 1);
  return metadata;
}

ModelText ModelFile::text() const {
  ModelText text(entry("model"), name_);
  text.open_last_layer(classes().names.size() * task_of(objective()).outputs_per_target);
  return text;
}

TargetNames ModelFile::classes() const {
  entry("classes");  // fails if there is none
  TargetNames classes;
  read_json("classes", [&](const json& names) { names.get_to(classes.names); });
  read_json("class_numbers", [&](const json& numbers) {
    if (numbers.get_to(classes.numbers).size() != classes.names.size())
      damaged("its class_numbers do not fit its classes");
  });
  if (std::set(classes.names.begin(), classes.names.end()).size() < classes.names.size())
    damaged("it names a class twice");
  return classes;
}

ObjectiveKind ModelFile::objective() const {
  ObjectiveKind kind = default_objective;
  read_json("objective", [&](const json& stored) {
    const auto is_named = [&](ObjectiveKind one) {
      return stored.at("kind") == to_string(kind = one);
    };
    if (std::ranges::none_of(all_objectives, is_named)) damaged("its objective is unknown");
  });
  return kind;
}

int ModelFile::members() const {
  int count = 1;
  read_json("members", [&](const json& stored) { stored.get_to(count); });
  if (count < 1 || count > max_members) damaged("its number of members is out of range");
  return count;
}

void ModelFile::read_task(ModelState& model) const {
  read_json("objective", [&](const json& stored) {
    if (!model.task().files.read_objective(stored, model))
      damaged("its objective does not fit its targets");
  });
  read_fits(0, model);
}

Resample ModelFile::resample() const {
  if (!has_entry("resample")) return Resample::bilinear;
  const auto* name = std::ranges::find(resample_names, entry("resample"));
  if (name == resample_names.end()) damaged("its resample is unknown");
  return static_cast<Resample>(name - resample_names.begin());
}

void ModelFile::read_preprocessing(ModelState& model) const {
  if (!is_convlet()) return;
  Preparation& preparation = model.preparation = {.resample = resample()};
  PixelSpec& pixels = preparation.pixels.emplace();
  read_json("preprocessing", [&](const json& stored) {
    read_enum(stored, "resize", resize_names, preparation.resize);
    read_enum(stored, "background", background_names, preparation.background);
    read_enum(stored, "pixel_type", pixel_type_names, pixels.type);
    read_enum(stored, "number_scale", number_scale_names, pixels.scale);
    preparation.invert = stored.value("invert", false);
    model.normalization = normalization();
  });
  read_json("assumed", [&](const json& stored) { stored.get_to(model.assumed); });
  read_json("data_spec", [&](const json& stored) {
    pixels.white = stored.value("white", 0.0);
    pixels.unit = stored.value("unit", "");
    if (stored.contains("table")) preparation.table = table_from_json(stored["table"], true);
    if (stored.contains("masks")) preparation.masks = masks_from_json(stored["masks"]);
    if (preparation.masks && preparation.masks->values.size() != classes().names.size())
      damaged("its masks do not fit its classes");
    if (model.is_table() && shape_of_rows(preparation.table).to_string() != entry("input_shape"))
      damaged("its table does not fit its input_shape");
  });
  read_json("glyphs", [&](const json& stored) {
    const GlyphFrame frame{stored.at("size"),    stored.at("x"),      stored.at("y"),
                           stored.at("by_mass"), stored.at("stroke"), stored.at("dark_ink")};
    if (!is_in_range(frame)) damaged("its glyphs are out of range");
    preparation.glyphs = frame;
  });
}

bool ModelFile::describes(const ModelState& model) const {
  // Both sides are parsed and written again, since files may leave defaults out.
  Metadata stored = description_of(model_without_weights()), other = description_of(model);
  return filter_of(resample()) == filter_of(model.preparation.resample) &&
         std::ranges::all_of(
             std::array{"model", "input_shape", "classes", "preprocessing", "objective"},
             [&](const char* key) { return stored[key] == other[key]; });
}

}  // namespace convlet
