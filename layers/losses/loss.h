// A loss is the last layer of a graph for training. It compares the network's outputs with
// Region::targets, and with Region::labels if it has a use for them.
#pragma once

#include "convlet/core/graph.h"

namespace convlet {

struct Loss {
  /// Two numbers for each sample: its loss, and a score such as accuracy, whose best is 1.
  Value (*forward)(Graph& graph, const Value& outputs);
  /// The gradient of `scale` times the sum of the losses.
  Value (*backward)(Graph& graph, const Value& outputs, double scale);
};

// Each in a file of this folder.
extern const Loss cross_entropy;
extern const Loss pixel_cross_entropy;
extern const Loss binary_cross_entropy;
extern const Loss gaussian_nll;
extern const Loss beta_nll;

/// A row for each sample.
inline Value target_rows(Graph& graph, const Value& outputs) {
  return graph.input(TensorType::matrix(outputs.type.n, outputs.type.c), {Region::targets});
}

}  // namespace convlet
