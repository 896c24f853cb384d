#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "model/steps.h"

namespace convlet {

/// The means over a batch of the two numbers that Loss::forward gives.
struct StepScores {
  double loss = 0;
  double score = 0;
};

/// Trains on one batch at a time, for a loop that is the caller's. It keeps a reference to the
/// model.
class Stepper {
 public:
  Stepper(NetworkState& model, const UpdateRule& recipe, const DeviceOptions& device)
      : model_(model), recipe_(recipe), open_(open_device(device)) {}

  /// For an objective that ends with a softmax.
  StepScores step(const ImageView& images, std::span<const int> labels,
                  std::optional<double> learning_rate);
  StepScores step(const ImageView& images, const BatchTargets& targets,
                  std::optional<double> learning_rate);
  /// How many updates have been made.
  std::int64_t steps() const { return steps_; }
  /// Gives the model the weights as they are now.
  void fetch_weights();
  const DeviceInfo& device() const { return open_.info; }

 private:
  Engine& engine_for(int batch_size, DType pixels);

  NetworkState& model_;
  UpdateRule recipe_;
  OpenDevice open_;
  std::set<int> batch_sizes_;  // that the engine has plans for
  DType pixels_ = DType::f32;
  std::optional<Engine> engine_;
  std::vector<float> optimizer_state_;  // while there is no engine
  std::int64_t steps_ = 0;
};

}  // namespace convlet
