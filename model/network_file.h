// The part of a model file that the core reads and writes: the layers, the input's shape and
// normalization, and the weights. It is safetensors with PyTorch's names and layouts, and
// docs/reference/model-files.md describes it.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/network_state.h"
#include "model/safetensors.h"

namespace convlet {

/// A model file, or a bare state dict, opened and checked for damage.
class NetworkFile {
 public:
  /// The one format that is written. Every older one is still read.
  static constexpr int format = 4;
  static constexpr const char* format_key = "convlet_format";

  /// The entries format, convlet_format, model, input_shape and own_layers.
  static Metadata description(const NetworkState& network);
  static TensorsToWrite tensors_of(const NetworkState& network);
  /// `read` fills its argument with the weight's values, or with others of that shape, in the
  /// runtime's order.
  static TensorToWrite tensor_of(const Weight& weight, std::function<void(std::span<float>)> read);

  /// Fails if the model needs a layer that is neither built in nor among `own_layers`.
  explicit NetworkFile(File file, const std::vector<LayerKind>& own_layers = {});

  /// False for a bare state dict.
  bool is_convlet() const { return file_.metadata.contains(format_key); }
  bool has_entry(const std::string& key) const { return file_.metadata.contains(key); }
  /// Fails if the metadata has none of this key.
  const std::string& entry(const std::string& key) const;
  /// From the entry `preprocessing`.
  Normalization normalization() const;

  /// Fails with a list of the tensors that are missing, of another shape, or spare and in no layer
  /// that is `replaced`. Names with a slash belong to the application, and are never spare.
  void check_tensors_match(std::span<const Weight> weights,
                           const std::vector<std::string>& replaced = {}) const;
  /// Checks that first.
  void read_weights(std::span<const Weight> weights, WeightValues& to,
                    const std::vector<std::string>& replaced = {}) const;
  /// The tensor of this name, which must have the weight's shape, in the runtime's order.
  void read(const std::string& name, const Weight& weight, std::span<float> to) const;

  [[noreturn]] void damaged(std::string_view cause) const;

 protected:
  std::string name_;
  Safetensors file_;
};

}  // namespace convlet
