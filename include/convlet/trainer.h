/// A training loop of your own, on tensors from memory.
///
///     convlet::Trainer trainer(model, {.learning_rate = 0.01});
///     for (const auto& [images, labels] : batches) trainer.step(images, labels);
///     trainer.model().save("model.safetensors");
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "convlet/model.h"
#include "convlet/train.h"

namespace convlet {

/// As in TrainOptions, but the rate is constant unless a step gives its own.
struct TrainerOptions {
  Optimizer optimizer = Optimizer::adamw;
  double learning_rate = 0.001;
  double momentum = 0;
  std::optional<double> weight_decay{};
  std::uint64_t seed = 0;  ///< for dropout
  DeviceOptions device{};
};

/// Keeps a model of its own, and the optimizer's state, on the device from step to step.
class Trainer {
 public:
  explicit Trainer(Model model, const TrainerOptions& options = {});
  Trainer(Trainer&& other) noexcept;
  Trainer& operator=(Trainer&& other) noexcept;
  ~Trainer();

  /// Forward, backward and update. Returns the batch's metrics from before the update, with dropout
  /// on. A batch of a new size has to be planned for first. Throws Diverged if the loss is not
  /// finite.
  Metrics step(const Tensor& images, std::span<const int> labels,
               std::optional<double> learning_rate = {});

  /// The same for multi-label classification or regression, with a row of `targets` per image.
  Metrics step(const Tensor& images, std::span<const float> targets,
               std::optional<double> learning_rate = {});

  /// The model with the current weights. Call it again after further steps.
  const Model& model();
  const DeviceInfo& device() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace convlet
