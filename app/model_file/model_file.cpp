#include "app/model_file/model_file.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "app/model_file/migrations.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/text.h"

namespace convlet {

void write_model(const std::filesystem::path& path, const ModelState& model, Metadata more_metadata,
                 TensorsToWrite more_tensors) {
  Metadata metadata = metadata_of(model);
  metadata.merge(more_metadata);
  more_tensors.merge(tensors_with_members(model));
  write_safetensors(path, std::move(metadata), more_tensors);
}

std::string model_bytes(const ModelState& model) {
  return safetensors_bytes(metadata_of(model), tensors_with_members(model));
}

// Comparing headers is enough, since they have the checksum of the tensors.
bool holds_model(const std::filesystem::path& path, const ModelState& model) {
  const std::string header =
      safetensors_header(path.string(), metadata_of(model), tensors_with_members(model));
  return File::open(path).text(0, header.size()) == header;
}

SavedAs saved_as(const std::filesystem::path& path) try {
  const Metadata metadata = Safetensors(path).metadata;
  if (!metadata.contains(NetworkFile::format_key)) return SavedAs::other;
  return metadata.contains(run_key) ? SavedAs::checkpoint : SavedAs::model;
} catch (const Error&) {
  return SavedAs::other;
}

ModelFile::ModelFile(File file) : NetworkFile(std::move(file)) {
  if (!is_convlet()) return;
  const int stored_format = parse_number<int>(entry(format_key)).value_or(format);
  try {
    migrate(file_.metadata, stored_format,
            [&] { return model_without_weights().shape_graph.full_text; });
  } catch (const nlohmann::json::exception&) {
    damaged(fmt::format("its metadata is not that of format {}", stored_format));
  }
}

void ModelFile::read_json(const std::string& key,
                          const std::function<void(const nlohmann::json&)>& read) const {
  if (!is_convlet() || !has_entry(key)) return;
  try {
    read(nlohmann::json::parse(entry(key)));
  } catch (const nlohmann::json::exception&) {
    damaged(fmt::format("its {} cannot be read", key));
  } catch (const std::invalid_argument& error) {
    damaged(fmt::format("its {} cannot be read ({})", key, error.what()));
  }
}

ModelState ModelFile::model_without_weights() const {
  const std::string& shape = entry("input_shape");
  const std::string& model_text = entry("model");
  const TargetNames stored = classes();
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
  read_task(model);
  return model;
}

ModelState ModelFile::model() const {
  if (!is_convlet())
    fail("{} holds weights but no model; wrap them by training with {} {} {}", name_,
         option("model", "MODEL"), option("weights", name_), option("epochs", 0));
  ModelState model = model_without_weights();
  read_records(model);
  check_tensors_match(model.shape_graph.weights);  // before their memory is allocated
  model.values = model.blank_values();
  read_weights(model.shape_graph.weights, model.values);
  read_members(model);
  return model;
}

}  // namespace convlet
