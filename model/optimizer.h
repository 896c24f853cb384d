// The optimizers and schedules: how gradients become new weights.
#pragma once

#include <cstdint>

#include "convlet/core/network.h"
#include "convlet/optimizer.h"

namespace convlet {

/// OptimizerOptions, checked and with the defaults filled in.
struct UpdateRule {
  /// `fine_tuning` lowers the default rate, which would otherwise wipe out what has been learnt.
  explicit UpdateRule(const OptimizerOptions& options, bool fine_tuning = false);

  Optimizer optimizer;
  Schedule schedule;
  double peak_rate;
  double momentum;
  double weight_decay;
  std::uint64_t seed;

  /// The optimizer keeps so many values for each parameter, in buffers laid out as they are.
  int buffers() const { return optimizer != Optimizer::sgd ? 2 : momentum > 0 ? 1 : 0; }
  static int buffer_offset(int buffer, int parameter_size) {
    return buffer * round_up(parameter_size, 64);
  }

  /// Updates Region::parameters.
  Graph update_graph(const Network& network, Region gradients = Region::gradients) const;
  /// `step` counts from 0.
  StepState state_at(std::int64_t step, std::int64_t total_steps) const;
};

}  // namespace convlet
