// The optimizers and schedules: how gradients become new weights.
#pragma once

#include <cstdint>

#include "convlet/train.h"
#include "runtime/graph/graph.h"

namespace convlet {

/// TrainOptions, checked and with the defaults filled in.
struct Recipe {
  explicit Recipe(const TrainOptions& options);

  Optimizer optimizer;
  Schedule schedule;
  double peak_rate;
  double momentum;
  double weight_decay;
  std::uint64_t seed;

  /// Updates Region::parameters.
  Graph update_graph(int parameter_size, Region gradients = Region::gradients) const;
  /// `step` counts from 0.
  StepState state_at(std::int64_t step, std::int64_t total_steps) const;
};

}  // namespace convlet
