/// How gradients become new weights.
#pragma once

#include <cstdint>
#include <optional>

namespace convlet {

/// These compute what PyTorch's optimizers of the same names do.
enum class Optimizer { sgd, adam, adamw };

/// How the learning rate moves from step to step.
enum class Schedule { constant, cosine, one_cycle };

struct OptimizerOptions {
  Optimizer optimizer = Optimizer::adamw;
  /// The peak of the schedule. If unset, a rate that suits the optimizer and the schedule.
  std::optional<double> learning_rate{};
  double momentum = 0;                   ///< for SGD
  std::optional<double> weight_decay{};  ///< if unset, 0.01 for AdamW and otherwise 0
  Schedule schedule = Schedule::one_cycle;
  std::uint64_t seed = 0;  ///< for the dropout masks
};

}  // namespace convlet
