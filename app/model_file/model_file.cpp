#include "app/model_file/model_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <nlohmann/json.hpp>

#include "runtime/system/fail.h"
#include "runtime/system/file.h"

#include "app/datasets/spec_file.h"
#include "app/model_file/record_metadata.h"
#include "app/model_file/target_metadata.h"
#include "app/samples/glyphs.h"
#include "app/samples/table_inputs.h"
#include "app/system/base64.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

using nlohmann::json;

constexpr int newest_format = 4;
constexpr std::string_view member_prefix = "member/";
constexpr const char* version_key = "convlet_format";
constexpr std::array background_names{"mixed", "dark", "light"};

/// Members count from 1, and the first one's tensors have their plain names.
std::string name_in_member(std::size_t number, const Weight& weight) {
  return fmt::format("{}{}/{}", member_prefix, number, weight.name);
}

/// The file stores every task's score under the key "accuracy".
json to_json(const Score& score) { return {{"loss", score.loss}, {"accuracy", score.value}}; }

Score score_from(const json& entry) { return {entry.at("accuracy"), entry.at("loss")}; }

/// What the model remembers of being trained and calibrated.
void write_records(const ModelState& model, Metadata& metadata) {
  write_sample_records(model, metadata);
  json history;
  for (const EpochRecord& epoch : model.history) {
    history.push_back(to_json(epoch.training));
    if (epoch.validation) history.back()["validation"] = to_json(*epoch.validation);
  }
  if (!history.empty()) metadata["history"] = history.dump();
  if (const auto& summary = model.fitted.feature_summary)
    metadata["feature_summary"] = json{{"width", summary->width},
                                       {"limit", summary->limit},
                                       {"sketches", to_base64(as_text(summary->sketches))}}
                                      .dump();
  if (model.kind() == ObjectiveKind::regression) metadata["noise"] = noise_json(model).dump();
  if (const auto& calibration = model.fitted.calibration) {
    json stored{{"temperature", calibration->temperature},
                {"coverage", calibration->coverage},
                {"threshold", calibration->threshold},
                {"mc_samples", calibration->mc_samples},
                {"calibrated_on", model.fitted.old_samples.hashes}};
    if (!calibration->thresholds.empty()) stored["thresholds"] = calibration->thresholds;
    if (!calibration->widths.empty()) stored["widths"] = calibration->widths;
    metadata["calibration"] = stored.dump();
  }
}

/// With a number for each channel, unless one serves for all, as it must in format 1 for any number
/// of channels but three.
Normalization stored_normalization(const ModelState& model) {
  Normalization full = model.normalization.for_channels(model.shape().channels);
  const auto varies = [](const std::vector<float>& x) {
    return std::ranges::min(x) != std::ranges::max(x);
  };
  if (model.shape().channels == 3 || varies(full.mean) || varies(full.deviation)) return full;
  return {{full.mean[0]}, {full.deviation[0]}};
}

}  // namespace

std::string preprocessing_text(const ModelState& model) {
  const Normalization normalization = stored_normalization(model);
  json stored{
      {"pixel_range", {0, 1}},
      {"resize", resize_names.at(static_cast<std::size_t>(model.preparation.resize))},
      {"invert", model.preparation.invert},
      {"mean", normalization.mean},
      {"std", normalization.deviation},
      {"background", background_names.at(static_cast<std::size_t>(model.preparation.background))}};
  const PixelSpec pixels = model.preparation.pixels.value_or(PixelSpec{});
  if (pixels.type != PixelType::uint8)
    stored["pixel_type"] = pixel_type_names.at(static_cast<std::size_t>(pixels.type));
  if (pixels.scale != NumberScale::pixels)
    stored["number_scale"] = number_scale_names.at(static_cast<std::size_t>(pixels.scale));
  return stored.dump();
}

Metadata description_of(const ModelState& model) {
  Metadata metadata{{"format", "pt"},
                    {version_key, std::to_string(newest_format)},
                    {"model", model.shape_graph.full_text},
                    {"input_shape", model.shape().to_string()},
                    {"preprocessing", preprocessing_text(model)},
                    {"classes", json(model.classes.names).dump()}};
  if (const Resample resample = model.preparation.resample;
      resample != Resample::draft && !model.is_table())
    metadata["resample"] = resample_names.at(static_cast<std::size_t>(resample));
  if (!model.assumed.empty()) metadata["assumed"] = json(model.assumed).dump();
  if (!model.classes.numbers.empty())
    metadata["class_numbers"] = json(model.classes.numbers).dump();
  if (const auto& frame = model.preparation.glyphs)
    metadata["glyphs"] =
        json{{"size", frame->size},       {"x", frame->x},           {"y", frame->y},
             {"by_mass", frame->by_mass}, {"stroke", frame->stroke}, {"dark_ink", frame->dark_ink}}
            .dump();
  if (model.kind() != ObjectiveKind::classification)
    metadata["objective"] = objective_json(model).dump();
  if (const std::string spec = data_spec_text(model.preparation); !spec.empty())
    metadata["data_spec"] = spec;
  if (!model.members.empty()) metadata["members"] = std::to_string(model.members.size() + 1);
  return metadata;
}

Metadata metadata_of(const ModelState& model) {
  Metadata metadata = description_of(model);
  write_records(model, metadata);
  return metadata;
}

TensorToWrite to_write(const Weight& weight, std::function<void(std::span<float>)> read) {
  return {weight.type.dimensions(), [type = weight.type, read = std::move(read)] {
            std::vector<float> values(type.size());
            read(values);
            if (type.h * type.w == 1) return values;
            std::vector<float> reordered(values.size());
            to_channels_first(type, values.data(), reordered.data());
            return reordered;
          }};
}

namespace {

TensorsToWrite with_weights(const ModelState& model, TensorsToWrite tensors) {
  const auto of = [](const ModelState& member, const Weight& weight) {
    return to_write(weight, [values = member.values.of(weight)](std::span<float> to) {
      std::ranges::copy(values, to.begin());
    });
  };
  for (std::size_t i = 0; const Weight& weight : model.shape_graph.weights) {
    tensors[weight.name] = of(model, weight);
    // What the members share, such as a frozen base, is stored once.
    for (std::size_t number = 2; const ModelState& member : model.members) {
      const Weight& own =
          member.shape_graph.weights[i];  // which lies elsewhere if it is frozen otherwise
      if (!std::ranges::equal(member.values.of(own), model.values.of(weight)))
        tensors[name_in_member(number, weight)] = of(member, own);
      ++number;
    }
    ++i;
  }
  return tensors;
}

}  // namespace

void write_model(const std::filesystem::path& path, const ModelState& model, Metadata more_metadata,
                 TensorsToWrite more_tensors) {
  Metadata metadata = metadata_of(model);
  metadata.merge(more_metadata);
  write_safetensors(path, std::move(metadata), with_weights(model, std::move(more_tensors)));
}

SavedAs saved_as(const std::filesystem::path& path) try {
  const Metadata metadata = Safetensors(path).metadata;
  if (!metadata.contains(version_key)) return SavedAs::other;
  return metadata.contains(run_key) ? SavedAs::checkpoint : SavedAs::model;
} catch (const Error&) {
  return SavedAs::other;
}

// The header has the checksum of the tensors.
bool holds_model(const std::filesystem::path& path, const ModelState& model) {
  const std::string header =
      safetensors_header(path.string(), metadata_of(model), with_weights(model, {}));
  return File::open(path).text(0, header.size()) == header;
}

std::string model_bytes(const ModelState& model) {
  return safetensors_bytes(metadata_of(model), with_weights(model, {}));
}

ModelFile::ModelFile(File file) : name_(file.name()), file_(std::move(file)) {
  if (!is_convlet()) return;
  const auto version = parse_number<int>(entry(version_key));
  if (!version || *version < 1) damaged("its format version cannot be read");
  if (*version > newest_format)
    fail("{} has format version {}, and this Convlet reads up to {}; update Convlet", name_,
         *version, newest_format);
  if (entry("checksum") != file_.checksum()) damaged("its tensors do not match their checksum");
  if (!file_.metadata_is_intact())
    fail(
        "{} is damaged: its metadata does not match its checksum; copy it again, or if it was "
        "edited on purpose, remove the entry metadata_checksum",
        name_);
}

bool ModelFile::is_convlet() const { return file_.metadata.contains(version_key); }

const std::string& ModelFile::entry(const std::string& key) const {
  const auto found = file_.metadata.find(key);
  if (found == file_.metadata.end()) damaged(fmt::format("its metadata has no '{}'", key));
  return found->second;
}

void ModelFile::damaged(std::string_view cause) const {
  fail("{} is damaged: {}; copy it again, or train again", name_, cause);
}

ModelText ModelFile::text() const {
  ModelText text(entry("model"), name_);
  text.open_last_layer(classes().names.size() * (objective() == ObjectiveKind::regression ? 2 : 1));
  return text;
}

void ModelFile::read_optional(const std::string& key, const auto& read) const {
  if (!is_convlet() || !file_.metadata.contains(key)) return;
  try {
    read(json::parse(entry(key)));
  } catch (const json::exception&) {
    damaged(fmt::format("its {} cannot be read", key));
  }
}

Classes ModelFile::classes() const {
  entry("classes");  // fails if there is none
  Classes classes;
  read_optional("classes", [&](const json& names) { names.get_to(classes.names); });
  read_optional("class_numbers", [&](const json& numbers) {
    if (numbers.get_to(classes.numbers).size() != classes.names.size())
      damaged("its class_numbers do not fit its classes");
  });
  if (std::set(classes.names.begin(), classes.names.end()).size() < classes.names.size())
    damaged("it names a class twice");
  return classes;
}

ObjectiveKind ModelFile::objective() const {
  ObjectiveKind kind = ObjectiveKind::classification;
  read_optional("objective", [&](const json& stored) {
    if (!read_objective_kind(stored, kind)) damaged("its objective is unknown");
  });
  return kind;
}

int ModelFile::members() const {
  int count = 1;
  read_optional("members", [&](const json& stored) { stored.get_to(count); });
  if (count < 1 || count > max_members) damaged("its number of members is out of range");
  return count;
}

void ModelFile::read_scale(ModelState& model) const {
  read_optional("objective", [&](const json& stored) {
    TargetScale scale;
    if (!read_target_scale(stored, model.classes.names.size(), scale))
      damaged("its objective does not fit its targets");
    model.set_target_scale(std::move(scale));
  });
  read_optional("noise", [&](const json& stored) { model.knows_noise = stored.at("is_known"); });
}

void ModelFile::read_members(ModelState& model) const {
  if (members() == 1) return;
  ModelState::check_room_for_weights(members() * model.values.parameters.size());
  std::vector others(members() - 1, model);
  for (std::size_t i = 0; i < others.size(); ++i) {
    for (const Weight& weight : model.shape_graph.weights)
      if (const std::string name = name_in_member(i + 2, weight); file_.tensors.contains(name))
        read(name, weight, others[i].values.of(weight));
    read_optional("noise", [&](const json& stored) {
      if (!read_noise(stored, i + 1, others[i])) damaged("its noise is out of range");
    });
    if (!others[i].values.all_finite()) damaged("a member has weights that are not finite");
  }
  model.members = std::move(others);
}

bool ModelFile::describes(const ModelState& model) const {
  const Metadata theirs = description_of(model);
  const auto text_in = [](const Metadata& all, const char* key) {
    return all.contains(key) ? all.at(key) : "";
  };
  return filter_of(resample()) == filter_of(model.preparation.resample) &&
         std::ranges::all_of(
             std::array{"model", "input_shape", "classes", "preprocessing", "objective"},
             [&](const char* key) { return text_in(file_.metadata, key) == text_in(theirs, key); });
}

SplitRecord ModelFile::split_record() const {
  SplitRecord record;
  read_optional("split", [&](const json& stored) {
    if (!read_split(stored, record)) damaged("its split cannot be read");
  });
  read_optional("trained_on",
                [&](const json& hashes) { hashes.get_to(record.old.trained.hashes); });
  read_optional("hold_out", [&](const json& held) {
    const OldHoldOut read{held.at("share"), held.at("seed"), held.at("data_crc32")};
    if (!(read.share >= 0 && read.share < 1)) damaged("its hold_out is out of range");
    record.old.hold_out = read;
  });
  return record;
}

Resample ModelFile::resample() const {
  if (!file_.metadata.contains("resample")) return Resample::draft;
  const auto* name = std::ranges::find(resample_names, entry("resample"));
  if (name == resample_names.end()) damaged("its resample is unknown");
  return static_cast<Resample>(name - resample_names.begin());
}

void ModelFile::read_preprocessing(ModelState& model) const {
  read_optional("preprocessing", [&](const json& stored) {
    const auto place = [&](const char* key, const auto& names) {
      const auto index = std::ranges::find(names, stored.value(key, names[0])) - names.begin();
      if (index == std::ssize(names)) damaged("its preprocessing is unknown");
      return index;
    };
    model.preparation = {
        static_cast<Resize>(place("resize", resize_names)), stored.value("invert", false),
        static_cast<Background>(place("background", background_names)),
        PixelSpec{static_cast<PixelType>(place("pixel_type", pixel_type_names)),
                  static_cast<NumberScale>(place("number_scale", number_scale_names))}};
    const std::vector<float> mean = stored.value("mean", std::vector{0.0F});
    const std::vector<float> deviation = stored.value("std", std::vector{1.0F});
    if (stored.at("pixel_range") != json{0, 1} || mean.empty() || deviation.empty() ||
        !(std::ranges::min(deviation) > 0))
      damaged("its preprocessing is unknown");
    model.normalization = {mean, deviation};
    model.preparation.resample = resample();
  });
  read_optional("assumed", [&](const json& stored) { stored.get_to(model.assumed); });
  for (const auto& [key, read] :
       {std::pair{"table", &read_old_table}, {"data_spec", &read_data_spec}})
    read_optional(key, [&, read = read](const json& stored) {
      if (!read(stored, model.preparation) ||
          (model.is_table() &&
           shape_of_rows(model.preparation.table).to_string() != entry("input_shape")))
        damaged("its table does not fit its input_shape");
    });
  read_optional("glyphs", [&](const json& stored) {
    const GlyphFrame frame{stored.at("size"),    stored.at("x"),      stored.at("y"),
                           stored.at("by_mass"), stored.at("stroke"), stored.at("dark_ink")};
    if (!is_in_range(frame)) damaged("its glyphs are out of range");
    model.preparation.glyphs = frame;
  });
}

void ModelFile::read_records(ModelState& model) const {
  model.history.clear();
  model.fitted = {};
  read_optional("feature_summary", [&](const json& stored) {
    const std::string bytes = from_base64(stored.at("sketches").get<std::string>());
    const int width = stored.at("width");
    if (width < 1 || width > 1 << 16 || bytes.empty() || bytes.size() % width != 0)
      damaged("its feature_summary has the wrong length");
    model.fitted.feature_summary = {width, {bytes.begin(), bytes.end()}, stored.at("limit")};
  });
  model.record = split_record();
  read_optional("fitted_on", [&](const json& stored) {
    if (!read_keys(stored, model.fitted.samples)) damaged("its fitted_on cannot be read");
  });
  read_optional("out_of_fold", [&](const json& stored) {
    if (!read_out_of_fold(stored, model)) damaged("its out_of_fold cannot be read");
  });
  read_optional("history", [&](const json& epochs) {
    for (const json& epoch : epochs) {
      EpochRecord& record = model.history.emplace_back();
      record.training = score_from(epoch);
      if (epoch.contains("validation")) record.validation = score_from(epoch["validation"]);
    }
  });
  const auto fits = [&](const std::vector<double>& numbers, ObjectiveKind kind) {
    return numbers.size() == (model.kind() == kind ? model.classes.names.size() : 0) &&
           std::ranges::all_of(numbers, [](double x) { return x >= 0; });
  };
  read_optional("noise", [&](const json& stored) {
    if (!read_noise(stored, 0, model)) damaged("its noise is out of range");
  });
  read_optional("calibration", [&](const json& stored) {
    const Calibration read{stored.at("temperature"),
                           stored.at("coverage"),
                           stored.at("threshold"),
                           stored.at("mc_samples"),
                           stored.value("thresholds", std::vector<double>()),
                           stored.value("widths", std::vector<double>())};
    if (!(read.temperature > 0 && read.coverage > 0 && read.coverage < 1 && read.threshold >= 0 &&
          read.threshold <= 1 && read.mc_samples >= 0 &&
          fits(read.thresholds, ObjectiveKind::multi_label) &&
          fits(read.widths, ObjectiveKind::regression)))
      damaged("its calibration is out of range");
    model.fitted.calibration = read;
    stored.at("calibrated_on").get_to(model.fitted.old_samples.hashes);
  });
}

ModelState ModelFile::model() const {
  if (!is_convlet())
    fail("{} holds weights but no model; wrap them by training with {} {} {}", name_,
         option("model", "MODEL"), option("weights", name_), option("epochs", 0));

  const std::string& shape = entry("input_shape");
  const std::string& model_text = entry("model");
  const Classes stored = classes();
  const ObjectiveKind kind = objective();

  ModelState model = [&] {
    try {
      return ModelState(ModelText(model_text, "model"), ImageShape::parse(shape), stored, kind);
    } catch (const Error& error) {
      damaged(fmt::format("its metadata is wrong ({})", printable(error.cause(), 200)));
    }
  }();
  model.name = name_;
  model.origin = entry("checksum");
  read_preprocessing(model);
  if (kind == ObjectiveKind::regression) read_scale(model);
  read_records(model);
  check_tensors_match(model.shape_graph.weights, {});  // before any memory is taken for them
  model.values = model.blank_values();
  read_weights(model.shape_graph.weights, model.values);
  read_members(model);
  return model;
}

void ModelFile::change_tensors(
    const std::function<void(std::string&, std::vector<std::int64_t>&)>& change) {
  for (auto& [stored_name, tensor] : std::exchange(file_.tensors, {})) {
    std::string name = stored_name;
    change(name, tensor.shape);
    file_.tensors.emplace(std::move(name), std::move(tensor));
  }
}

std::vector<std::int64_t> ModelFile::shape_of(const std::string& name) const {
  return file_.tensors.contains(name) ? file_.tensors.at(name).shape : std::vector<std::int64_t>();
}

void ModelFile::check_tensors_match(std::span<const Weight> weights,
                                    const std::vector<std::string>& replaced) const {
  std::vector<std::string> faults;
  auto spare = file_.tensors;
  for (const std::string& layer : replaced)
    std::erase_if(spare, [&](const auto& tensor) {
      return lies_in(tensor.first, layer) &&
             std::ranges::count(weights, tensor.first, &Weight::name) == 0;
    });
  for (const Weight& weight : weights) {
    const auto stored = spare.extract(weight.name);
    if (stored.empty())
      faults.push_back(weight.name + " is missing");
    else if (stored.mapped().shape != weight.type.dimensions())
      faults.push_back(fmt::format("{} is {}, not {}", weight.name,
                                   printable(to_string(stored.mapped().shape)),
                                   to_string(weight.type.dimensions())));
  }
  for (const auto& [name, tensor] : spare)
    // PyTorch's batch norm counts its steps.
    if (!name.ends_with(".num_batches_tracked") && !name.starts_with(checkpoint_prefix) &&
        !name.starts_with(member_prefix))
      faults.push_back(printable(name) + " has no layer");
  if (faults.empty()) return;

  constexpr std::size_t shown = 6;
  if (const std::size_t count = faults.size(); count > shown + 1) {
    faults.resize(shown);
    faults.push_back(fmt::format("and {} more", count - shown));
  }
  fail(
      "{} does not fit the model: {}; use the model, image shape and classes that these weights "
      "were made for",
      name_, fmt::join(faults, ", "));
}

void ModelFile::read(const std::string& name, const Weight& weight, std::span<float> to) const {
  if (!file_.tensors.contains(name)) damaged(name + " is missing");
  const StoredTensor& tensor = file_.tensors.at(name);
  const std::size_t width = StoredTensor::float_bytes(tensor.dtype);
  if (width == 0)
    fail("{} stores {} as {}; convert the weights to float32", name_, name,
         printable(tensor.dtype));
  if (tensor.bytes != to.size() * width) damaged(name + " has the wrong length for its shape");
  to_channels_last(weight.type, file_.floats_of(tensor).data(), to.data());
}

void ModelFile::read_weights(std::span<const Weight> weights, WeightValues& to,
                             const std::vector<std::string>& replaced) const {
  check_tensors_match(weights, replaced);
  for (const Weight& weight : weights) read(weight.name, weight, to.of(weight));
  if (!to.all_finite())
    fail("{} holds weights that are not finite; use ones from before their training diverged",
         name_);
}

std::string ModelFile::class_warning(const std::vector<std::string>& wanted) const {
  if (is_convlet()) {
    if (classes().names == wanted) return {};
    return fmt::format(
        "{} was trained on other classes, or in another order, so its outputs are taken by their "
        "place; {} sets the order, and {} starts afresh",
        name_, option("class_names"), option("head"));
  }
  const auto by_value = [](const std::string& name) { return parse_number<int>(name); };
  if (!std::ranges::all_of(wanted, [&](const auto& name) { return by_value(name).has_value(); }) ||
      std::ranges::is_sorted(wanted) || !std::ranges::is_sorted(wanted, {}, by_value))
    return {};
  return fmt::format(
      "the classes are in the order 1, 2, 10, but torchvision's ImageFolder sorts "
      "1, 10, 2; if {} was trained that way, give its order with {}",
      name_, option("class_names"));
}

}  // namespace convlet
