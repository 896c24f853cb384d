#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "layers/language/model_text.h"
#include "runtime/graph/graph.h"

namespace convlet {

enum class Mode : std::uint8_t {
  train,     // dropout on, batch norm from the batch
  evaluate,  // dropout off, batch norm from its running statistics
  sample,    // MC dropout: dropout on, batch norm from its running statistics
};

/// A model without its weights.
struct Architecture {
  ModelText text;
  TensorType image;  // one image
  int classes = 0;

  /// Layers that do not learn: "backbone", kinds, names, and the parts of names before a dot.
  std::vector<std::string> frozen{};
  /// Region::images then holds Network::features, and the layers before those do not run.
  bool starts_at_features = false;
};

/// A weight starts uniform within `spread` of `centre`.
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

/// An architecture as a graph, for one mode and batch size.
struct Network {
  Mode mode = Mode::evaluate;
  Graph graph;
  Value logits;
  /// The last result that depends on nothing but the image and frozen weights, if there are such.
  std::optional<Value> features;
  std::vector<Weight> weights;
  std::size_t backbone_weights = 0;  // how many of them
  int parameter_size = 0;            // of the flat buffers, with the gaps that align each tensor
  int statistics_size = 0;
  std::uint32_t dropout_layers = 0;
  bool has_batchnorm = false;      // that is not frozen
  bool needs_two_samples = false;  // a batch norm got one value per channel, and so stayed frozen
  std::string full_text;           // with every default written out
};

/// The forward pass, from Region::images to the logits. `pixels` is u8, u16 or f32.
Network build_network(const Architecture& architecture, Mode mode, int batch_size, DType pixels);

/// Outside training, ends the graph with the probabilities, in Region::results.
/// In training, ends it with the mean cross-entropy of Region::targets and its gradients. The sum
/// of the losses and the count of right answers are then added to the two numbers in
/// Region::results. The mean is over `whole_batch` samples, of which the network may take only
/// some.
void finish_graph(Network& network, int whole_batch);

}  // namespace convlet
