// Model files: safetensors with PyTorch's names and layouts, and the rest of the model in the
// metadata. docs/reference/model-files.md describes them.
#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "app/model/model_state.h"
#include "model/network_file.h"

namespace convlet {

/// A checkpoint is a model file with this extra metadata entry, and extra tensors with this prefix.
constexpr const char* run_key = "run";
constexpr std::string_view checkpoint_prefix = "checkpoint/";

enum class SavedAs { model, checkpoint, other };
/// The kind of file, according to its header.
SavedAs saved_as(const std::filesystem::path& path);
/// Whether the file is exactly what write_model would write.
bool holds_model(const std::filesystem::path& path, const ModelState& model);

void write_model(const std::filesystem::path& path, const ModelState& model,
                 Metadata more_metadata = {}, TensorsToWrite more_tensors = {});
/// The bytes that write_model would write.
std::string model_bytes(const ModelState& model);

/// The "preprocessing" entry of the metadata.
std::string preprocessing_text(const ModelState& model);
/// The "calibration" entry.
std::string calibration_text(const Fitted& fitted);
/// The entries for the model's layers, inputs and outputs.
Metadata description_of(const ModelState& model);
/// The description, and the entries from training and calibration.
Metadata metadata_of(const ModelState& model);
/// The weights of the model and of its ensemble members.
TensorsToWrite tensors_with_members(const ModelState& model);

/// Migrates older formats, and reads the entries and tensors that the core does not know.
class ModelFile : public NetworkFile {
 public:
  explicit ModelFile(const std::filesystem::path& path) : ModelFile(File::open(path)) {}
  explicit ModelFile(File file);

  std::string checksum() const { return file_.checksum(); }
  ModelState model() const;

  /// Passes the entry to `read`, if it exists. If `read` throws nlohmann::json::exception or
  /// std::invalid_argument, the file is reported as damaged.
  void read_json(const std::string& key,
                 const std::function<void(const nlohmann::json&)>& read) const;

  // In description.cpp.
  /// The model text, with the size of its last layer left open for other classes.
  ModelText text() const;
  TargetNames classes() const;
  ObjectiveKind objective() const;
  /// The size of the ensemble, or 1.
  int members() const;
  /// Reads the entries that belong to the model's task.
  void read_task(ModelState& model) const;
  void read_preprocessing(ModelState& model) const;
  /// Whether the model has the same layers, input shape, classes and preprocessing.
  bool describes(const ModelState& model) const;

  // In records.cpp.
  SplitRecord split_record() const;
  /// Reads the history, the split and all that was fitted to the weights.
  void read_records(ModelState& model) const;

  // In tensors.cpp.
  /// Adds an ensemble's other members to its first.
  void read_members(ModelState& model) const;
  /// Lets `change` rename and reshape each tensor, for all later reads.
  void change_tensors(const std::function<void(std::string&, std::vector<std::int64_t>&)>& change);
  /// Empty if there is no such tensor.
  std::vector<std::int64_t> shape_of(const std::string& name) const;
  /// A warning if the weights' outputs may not match these classes in this order. Otherwise empty.
  std::string class_warning(const std::vector<std::string>& wanted) const;

 private:
  ModelState model_without_weights() const;
  Resample resample() const;
  void read_fits(std::size_t member, ModelState& model) const;
  void read_calibration(ModelState& model) const;
};

}  // namespace convlet
