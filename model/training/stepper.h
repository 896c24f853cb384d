#pragma once

#include <optional>
#include <set>
#include <span>
#include <unordered_set>
#include <vector>

#include "model/training/steps.h"

namespace convlet {

/// Trains on one batch at a time, for a loop that is the caller's. It keeps a reference to the
/// model.
class Stepper {
 public:
  Stepper(ModelState& model, const Recipe& recipe, const DeviceOptions& device)
      : model_(model), recipe_(recipe), open_(open_device(device)) {}

  Metrics step(const Tensor& images, std::span<const int> labels,
               std::optional<double> learning_rate);
  Metrics step_on_targets(const Tensor& images, std::span<const float> targets,
                          std::optional<double> learning_rate);
  /// Gives the model the weights as they are now.
  void fetch_weights();
  const DeviceInfo& device() const { return open_.info; }

 private:
  Metrics step(const ImageView& images, const BatchTargets& targets,
               std::optional<double> learning_rate);
  Engine& engine_for(int batch_size);
  void note_samples(const ImageView& images);

  ModelState& model_;
  Recipe recipe_;
  OpenDevice open_;
  std::set<int> batch_sizes_;  // that the engine has plans for
  std::optional<Engine> engine_;
  std::vector<float> optimizer_state_;  // while there is no engine
  std::int64_t steps_ = 0;
  std::unordered_set<std::uint64_t> trained_on_;  // keys
};

}  // namespace convlet
