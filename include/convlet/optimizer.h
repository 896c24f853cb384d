/// How gradients become new weights.
#pragma once

#include <cstdint>
#include <optional>

namespace convlet {

/// These compute what PyTorch's optimizers of the same names do. `muon` updates the filters and
/// matrices of the hidden layers, and leaves the last layer, biases and norms to AdamW.
enum class Optimizer { sgd, adam, adamw, muon };

/// How the learning rate moves from step to step. `trapezoid` rises for 5% of the steps, stays at
/// the peak for 30%, and then falls in a straight line to 0.
enum class Schedule { constant, cosine, one_cycle, trapezoid };

struct OptimizerOptions {
  Optimizer optimizer = Optimizer::adamw;
  /// The peak of the schedule. If unset, a rate that suits the optimizer and the schedule.
  std::optional<double> learning_rate{};
  double momentum = 0;                   ///< for SGD
  std::optional<double> weight_decay{};  ///< if unset, 0.01 for AdamW, 0.1 for Muon, else 0
  Schedule schedule = Schedule::one_cycle;
  std::uint64_t seed = 0;  ///< for the dropout masks
};

}  // namespace convlet
