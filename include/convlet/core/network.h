#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "convlet/core/graph.h"
#include "convlet/core/model_text.h"

namespace convlet {

enum class Mode : std::uint8_t {
  train,     // dropout on, batch norm from the batch
  evaluate,  // dropout off, batch norm from its running statistics
  sample,    // MC dropout: dropout on, batch norm from its running statistics
};

class Layer;

/// A word of the model language.
struct LayerKind {
  /// The name and the arguments with their defaults, as in "dense(units=classes, bias=true)".
  std::string signature;
  /// Emits the layer's ops, and returns its result.
  std::function<Value(Layer& layer, const Value& x)> build;
};

/// A model without its weights.
struct Architecture {
  ModelText text;
  TensorType image;  // one image
  int outputs = 0;   // per image, and the size of a `dense` that gives none

  /// Layers that do not learn: "backbone", kinds, names, and the parts of names before a dot.
  std::vector<std::string> frozen{};
  /// Region::images then holds Network::features, and the layers before those do not run.
  bool starts_at_features = false;
  const char* outputs_are = "classes";  // for messages
  /// Layers of the program's own, which the text may use beside the built-in ones.
  std::vector<LayerKind> own_layers{};
  /// The model ends with `outputs` channels for each pixel of the image, as in segmentation.
  bool per_pixel = false;
};

/// A weight's starting values are uniform in [centre − spread, centre + spread].
struct Init {
  float centre = 0;
  float spread = 0;

  static Init for_fan_in(int inputs);
};

/// A parameter or a running statistic: one tensor of a model file.
struct Weight {
  std::string name;
  TensorType type;
  Location location;
  Init init;
  bool is_statistic = false;
  bool frozen = false;
};

/// Where the graph stands after one of the model's outermost layers.
struct Stage {
  std::string layer;
  Value result;
  std::size_t nodes = 0;  // so far
  bool is_fixed = false;  // it has weights up to here, all frozen, and no dropout
};

/// An architecture as a graph, for one mode and batch size.
struct Network {
  Mode mode = Mode::evaluate;
  Graph graph;
  Value outputs;  // of the last layer: the logits, for classification
  std::vector<Stage> stages;
  /// The last fixed stage that no skip connection bypasses, if any. Its result can be cached.
  std::optional<Stage> features;
  /// The input of the last conv or dense layer, before any standardizing. Unset if the model has
  /// only one such layer.
  std::optional<Value> last_features;
  std::vector<Weight> weights;
  std::size_t backbone_weights = 0;  // how many of `weights` are the backbone's
  int parameter_size = 0;            // of the flat buffers, with the gaps that align each tensor
  int statistics_size = 0;
  std::uint32_t dropout_layers = 0;
  bool has_batchnorm = false;        // that is not frozen
  bool needs_two_samples = false;    // a batch norm got one value per channel, and so stayed frozen
  std::set<std::string> own_layers;  // the names of those that the text uses
  std::string full_text;             // with every default written out
};

/// The forward pass, from Region::images to the outputs. `pixels` is u8, u16 or f32.
Network build_network(const Architecture& architecture, Mode mode, int batch_size,
                      DType pixels = DType::u8);

/// Whether `name` is `layer` or a part of it: layer1.0.conv1 lies in layer1.
inline bool lies_in(const std::string& name, const std::string& layer) {
  return name == layer || name.starts_with(layer + ".");
}

}  // namespace convlet
