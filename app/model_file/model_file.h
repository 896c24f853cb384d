// Model files: safetensors with PyTorch's names and layouts, and the rest of the model in the
// metadata. docs/model-files.md describes them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "app/model/model_state.h"
#include "model/safetensors.h"

namespace convlet {

/// A checkpoint is a model file with more tensors, whose names begin with this.
constexpr std::string_view checkpoint_prefix = "checkpoint/";
/// And with this entry in its metadata.
constexpr const char* run_key = "run";

enum class SavedAs { model, checkpoint, other };
/// What the file's header says that it is.
SavedAs saved_as(const std::filesystem::path& path);
/// Whether the file is what write_model would write.
bool holds_model(const std::filesystem::path& path, const ModelState& model);

void write_model(const std::filesystem::path& path, const ModelState& model,
                 Metadata more_metadata = {}, TensorsToWrite more_tensors = {});
/// What that file would hold.
std::string model_bytes(const ModelState& model);
/// `read` fills its argument with the weight's values, or with others of that shape, in the
/// runtime's order.
TensorToWrite to_write(const Weight& weight, std::function<void(std::span<float>)> read);
/// As the metadata has it.
std::string preprocessing_text(const ModelState& model);
/// Its layers, inputs and outputs, but nothing of its training.
Metadata description_of(const ModelState& model);
/// All that a model file says of its model, but for its tensors.
Metadata metadata_of(const ModelState& model);

/// A model file, or a bare state dict, read and checked for damage.
class ModelFile {
 public:
  explicit ModelFile(const std::filesystem::path& path) : ModelFile(File::open(path)) {}
  explicit ModelFile(File file);

  bool is_convlet() const;
  /// For any number of classes.
  ModelText text() const;
  ModelState model() const;
  Classes classes() const;
  ObjectiveKind objective() const;
  /// How many a deep ensemble has, or else 1.
  int members() const;
  /// Of the targets of regression.
  void read_scale(ModelState& model) const;
  /// Whether the model has the same layers, shape, classes and preprocessing.
  bool describes(const ModelState& model) const;
  SplitRecord split_record() const;
  std::string checksum() const { return file_.checksum(); }
  void read_preprocessing(ModelState& model) const;
  /// What it remembers of being trained and calibrated.
  void read_records(ModelState& model) const;
  /// Adds an ensemble's other members to its first.
  void read_members(ModelState& model) const;

  const std::string& entry(const std::string& key) const;
  /// The tensor of this name, which must have the weight's shape, in the runtime's order.
  void read(const std::string& name, const Weight& weight, std::span<float> to) const;
  [[noreturn]] void damaged(std::string_view cause) const;

  /// Lets `change` alter each tensor's name and shape, for all that is read from now on.
  void change_tensors(const std::function<void(std::string&, std::vector<std::int64_t>&)>& change);
  /// Empty if there is no such tensor.
  std::vector<std::int64_t> shape_of(const std::string& name) const;
  /// Fails with a list of the tensors that are missing, of another shape, or spare and in no layer
  /// that is `replaced`.
  void read_weights(std::span<const Weight> weights, WeightValues& to,
                    const std::vector<std::string>& replaced = {}) const;
  /// Why the weights' outputs may not stand for these classes. Empty if there is no reason to
  /// doubt.
  std::string class_warning(const std::vector<std::string>& wanted) const;

 private:
  Resample resample() const;
  /// Passes the entry's JSON to `read`, if there is such an entry.
  void read_optional(const std::string& key, const auto& read) const;
  void check_tensors_match(std::span<const Weight> weights,
                           const std::vector<std::string>& replaced) const;

  std::string name_;
  Safetensors file_;
};

}  // namespace convlet
