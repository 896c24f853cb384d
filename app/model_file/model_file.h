// Model files: safetensors with PyTorch's names and layouts, and the rest of the model in the
// metadata. docs/model-files.md describes them.
#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "app/model/model_state.h"
#include "model/safetensors.h"

namespace convlet {

constexpr const char* format_key = "convlet_format";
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
/// The entries for the model's layers, inputs and outputs.
Metadata description_of(const ModelState& model);
/// The description, and the entries from training and calibration.
Metadata metadata_of(const ModelState& model);
/// The weights of the model and of its ensemble members.
TensorsToWrite tensors_of(const ModelState& model);
/// A tensor of the weight's shape. `read` supplies its values in the runtime's layout.
TensorToWrite to_write(const Weight& weight, std::function<void(std::span<float>)> read);

/// A model file or a bare state dict, with its checksums verified and its format migrated.
class ModelFile {
 public:
  explicit ModelFile(const std::filesystem::path& path) : ModelFile(File::open(path)) {}
  explicit ModelFile(File file);

  /// False for a bare state dict.
  bool is_convlet() const { return file_.metadata.contains(format_key); }
  std::string checksum() const { return file_.checksum(); }
  ModelState model() const;

  /// Fails if the metadata has no such entry.
  const std::string& entry(const std::string& key) const;
  /// Passes the entry to `read`, if it exists. If `read` throws nlohmann::json::exception or
  /// std::invalid_argument, the file is reported as damaged.
  void read_json(const std::string& key,
                 const std::function<void(const nlohmann::json&)>& read) const;
  [[noreturn]] void damaged(std::string_view cause) const;

  // In description.cpp.
  /// The model text, with the size of its last layer left open for other classes.
  ModelText text() const;
  Classes classes() const;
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
  /// Reads the named tensor, which must have the weight's shape, in the runtime's layout.
  void read(const std::string& name, const Weight& weight, std::span<float> to) const;
  /// Fails with a list of the tensors that are missing, misshapen or unexpected. Tensors of the
  /// `replaced` layers are ignored.
  void read_weights(std::span<const Weight> weights, WeightValues& to,
                    const std::vector<std::string>& replaced = {}) const;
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
  void check_tensors_match(std::span<const Weight> weights,
                           const std::vector<std::string>& replaced) const;

  std::string name_;
  Safetensors file_;
};

}  // namespace convlet
