#include "training/model_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/machine.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

using nlohmann::json;

constexpr int format_version = 1;
constexpr const char* version_key = "convlet_format";
constexpr const char* preprocessing = R"({"pixel_range":[0,1]})";

template <class Stored>
std::vector<float> to_floats(std::string_view bytes) {
  std::vector<float> values(bytes.size() / sizeof(Stored));
  for (std::size_t i = 0; i < values.size(); ++i) {
    Stored value{};
    std::memcpy(&value, &bytes[i * sizeof value], sizeof value);
    values[i] = static_cast<float>(value);
  }
  return values;
}

json to_json(const Metrics& metrics) {
  return {{"loss", metrics.nll}, {"accuracy", metrics.accuracy}};
}

Metrics metrics_from(const json& entry) { return {entry.at("accuracy"), entry.at("loss")}; }

/// What the model remembers of being trained and calibrated.
void write_records(const Model::Impl& model, std::map<std::string, std::string>& metadata) {
  if (const auto& held = model.hold_out)
    metadata["hold_out"] =
        json{{"share", held->share}, {"seed", held->seed}, {"data_crc32", held->data_checksum}}
            .dump();
  json history;
  for (const EpochRecord& epoch : model.history) {
    history.push_back(to_json(epoch.training));
    if (epoch.validation) history.back()["validation"] = to_json(*epoch.validation);
  }
  if (!history.empty()) metadata["history"] = history.dump();
  if (!model.trained_on.hashes.empty())
    metadata["trained_on"] = json(model.trained_on.hashes).dump();
  if (const auto& calibration = model.calibration)
    metadata["calibration"] = json{{"temperature", calibration->temperature},
                                   {"coverage", calibration->coverage},
                                   {"threshold", calibration->threshold},
                                   {"mc_samples", calibration->mc_samples},
                                   {"calibrated_on", model.calibrated_on.hashes}}
                                  .dump();
}

}  // namespace

void check_storable(const std::vector<std::string>& classes) {
  try {
    (void)json(classes).dump();
  } catch (const json::exception&) {
    fail("a class name is not UTF-8; type the names in a UTF-8 terminal");
  }
}

std::string serialize(const Model::Impl& model) {
  const TensorType& image = model.architecture.image;
  Safetensors file;
  WeightValues reordered = model.blank_values();
  for (const Weight& weight : model.outline.weights) {
    const std::span<float> values = reordered.of(weight);
    to_channels_first(weight.type, model.values.of(weight).data(), values.data());
    file.tensors[weight.name] = {
        "F32",
        weight.type.dimensions(),
        {reinterpret_cast<const char*>(values.data()), values.size_bytes()}};
  }
  file.metadata = {{"format", "pt"},
                   {version_key, std::to_string(format_version)},
                   {"model", model.outline.full_text},
                   {"input_shape", ImageShape{image.c, image.h, image.w}.to_string()},
                   {"preprocessing", preprocessing},
                   {"classes", json(model.classes).dump()},
                   {"checksum", file.checksum()}};
  write_records(model, file.metadata);
  return file.serialize();
}

ModelFile::ModelFile(const std::filesystem::path& path)
    : name_(path.string()),
      content_(read_file(path, usable_memory() / 2)),
      file_(Safetensors::parse(content_, name_)) {
  if (!is_convlet()) return;
  const auto version = parse_number<int>(entry(version_key));
  if (!version || *version < 1) damaged("its format version cannot be read");
  if (*version > format_version)
    fail("{} has format version {}, and this Convlet reads up to {}; update Convlet", name_,
         *version, format_version);
  if (entry("checksum") != file_.checksum()) damaged("its tensors do not match their checksum");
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

ModelText ModelFile::text() const { return {entry("model"), name_}; }

std::vector<std::string> ModelFile::classes() const {
  try {
    return json::parse(entry("classes"));
  } catch (const json::exception&) {
    damaged("its class names cannot be read");
  }
}

void ModelFile::read_optional(const std::string& key, const auto& read) const {
  if (!is_convlet() || !file_.metadata.contains(key)) return;
  try {
    read(json::parse(entry(key)));
  } catch (const json::exception&) {
    damaged(fmt::format("its {} cannot be read", key));
  }
}

Fingerprints ModelFile::trained_on() const {
  Fingerprints images;
  read_optional("trained_on", [&](const json& hashes) { hashes.get_to(images.hashes); });
  return images;
}

void ModelFile::read_records(Model::Impl& model) const {
  model.trained_on = trained_on();
  read_optional("hold_out", [&](const json& held) {
    model.hold_out = {held.at("share"), held.at("seed"), held.at("data_crc32")};
    if (!(model.hold_out->share >= 0 && model.hold_out->share < 1))
      damaged("its hold_out is out of range");
  });
  read_optional("history", [&](const json& epochs) {
    for (const json& epoch : epochs) {
      EpochRecord& record = model.history.emplace_back();
      record.training = metrics_from(epoch);
      if (epoch.contains("validation")) record.validation = metrics_from(epoch["validation"]);
    }
  });
  read_optional("calibration", [&](const json& stored) {
    const Calibration read{stored.at("temperature"), stored.at("coverage"), stored.at("threshold"),
                           stored.at("mc_samples")};
    if (!(read.temperature > 0 && read.coverage > 0 && read.coverage < 1 && read.threshold >= 0 &&
          read.threshold <= 1 && read.mc_samples >= 0))
      damaged("its calibration is out of range");
    model.calibration = read;
    stored.at("calibrated_on").get_to(model.calibrated_on.hashes);
  });
}

Model::Impl ModelFile::model() const {
  if (!is_convlet())
    fail(
        "{0} holds weights but no model; wrap them with: convlet train DATA --model MODEL "
        "--weights {0} --epochs 0",
        name_);
  if (entry("preprocessing") != preprocessing) damaged("its preprocessing is unknown");
  const std::string& shape = entry("input_shape");
  const std::string& model_text = entry("model");
  std::vector<std::string> names = classes();

  std::optional<Model::Impl> model;
  try {
    model.emplace(ModelText(model_text, "model"), ImageShape::parse(shape), std::move(names));
  } catch (const Error& error) {
    const std::string_view cause = error.what();
    damaged(fmt::format("its metadata is wrong ({})", cause.substr(0, cause.find_first_of(";\n"))));
  }
  model->name = name_;
  read_records(*model);
  model->values = values_for(*model);
  return std::move(*model);
}

void ModelFile::check_tensors_match(const Model::Impl& model) const {
  std::vector<std::string> faults;
  auto spare = file_.tensors;
  for (const Weight& weight : model.outline.weights) {
    const auto stored = spare.extract(weight.name);
    if (stored.empty())
      faults.push_back(weight.name + " is missing");
    else if (stored.mapped().shape != weight.type.dimensions())
      faults.push_back(fmt::format("{} is {}, not {}", weight.name,
                                   printable(to_string(stored.mapped().shape)),
                                   to_string(weight.type.dimensions())));
  }
  for (const auto& [name, tensor] : spare)
    if (!name.ends_with(".num_batches_tracked"))  // PyTorch's batch norm counts its steps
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

std::vector<float> ModelFile::floats(const Weight& weight) const {
  const StoredTensor& tensor = file_.tensors.at(weight.name);
  if (tensor.dtype != "F32" && tensor.dtype != "F64")
    fail("{} stores {} as {}; convert the weights to float32", name_, weight.name,
         printable(tensor.dtype));
  const bool wide = tensor.dtype == "F64";
  if (tensor.bytes.size() != weight.type.size() * (wide ? sizeof(double) : sizeof(float)))
    damaged(weight.name + " has the wrong length for its shape");
  return wide ? to_floats<double>(tensor.bytes) : to_floats<float>(tensor.bytes);
}

WeightValues ModelFile::values_for(const Model::Impl& model) const {
  check_tensors_match(model);
  WeightValues values = model.blank_values();
  for (const Weight& weight : model.outline.weights)
    to_channels_last(weight.type, floats(weight).data(), values.of(weight).data());
  if (!values.all_finite())
    fail("{} holds weights that are not finite; use ones from before their training diverged",
         name_);
  return values;
}

std::string ModelFile::class_warning(const std::vector<std::string>& wanted) const {
  if (is_convlet()) {
    if (classes() == wanted) return {};
    return fmt::format(
        "{} was trained on other classes, or in another order; its outputs are "
        "taken by their place",
        name_);
  }
  const auto by_value = [](const std::string& name) { return parse_number<int>(name); };
  if (!std::ranges::all_of(wanted, [&](const auto& name) { return by_value(name).has_value(); }) ||
      std::ranges::is_sorted(wanted) || !std::ranges::is_sorted(wanted, {}, by_value))
    return {};
  return fmt::format(
      "the classes are in the order 1, 2, 10, but torchvision's ImageFolder sorts "
      "1, 10, 2; if {} was trained that way, give its order with --class-names",
      name_);
}

}  // namespace convlet
