// Model files: safetensors with PyTorch's names and layouts, and the rest of the model in the
// metadata. docs/model-files.md describes them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "training/model_impl.h"
#include "training/safetensors.h"

namespace convlet {

std::string serialize(const Model::Impl& model);

/// Fails now for names that serialize() could not write.
void check_storable(const std::vector<std::string>& classes);

/// A model file, or a bare state dict, read and checked for damage.
class ModelFile {
 public:
  explicit ModelFile(const std::filesystem::path& path);
  ModelFile(const ModelFile&) = delete;
  ModelFile& operator=(const ModelFile&) = delete;

  bool is_convlet() const;
  ModelText text() const;
  Model::Impl model() const;
  Fingerprints trained_on() const;

  /// Fails with a list of the tensors that are missing, spare or of another shape.
  WeightValues values_for(const Model::Impl& model) const;
  /// Why the weights' outputs may not stand for these classes. Empty if there is no reason to
  /// doubt.
  std::string class_warning(const std::vector<std::string>& wanted) const;

 private:
  const std::string& entry(const std::string& key) const;
  std::vector<std::string> classes() const;
  /// Passes the entry's JSON to `read`, if there is such an entry.
  void read_optional(const std::string& key, const auto& read) const;
  void read_records(Model::Impl& model) const;
  void check_tensors_match(const Model::Impl& model) const;
  std::vector<float> floats(const Weight& weight) const;
  [[noreturn]] void damaged(std::string_view cause) const;

  std::string name_;
  std::string content_;
  Safetensors file_;
};

}  // namespace convlet
