#pragma once

#include <cmath>
#include <utility>

#include "app/tasks/task.h"

namespace convlet {

/// The network works in standard units: (target − mean) / deviation.
struct TargetScale {
  std::vector<double> mean{};
  std::vector<double> deviation{};

  /// Of rows of `count` targets. With no rows, it changes nothing.
  static TargetScale of(std::span<const float> rows, std::size_t count);
  std::vector<float> standardized(std::vector<float> rows) const;
};

/// A network learns its noise on the samples that it fits, whose errors are smaller than others'.
/// This corrects one target's, in its own units.
struct NoiseFit {
  double factor = 1;
  double floor = 0;

  double operator()(double noise) const { return std::hypot(factor * noise, floor); }
};

/// A Gaussian for each target. The network ends with their means, and then with their noises.
class Regression final : public Task {
 public:
  Regression(std::vector<std::string> names, TargetScale scale, const Loss& loss = beta_nll)
      : names_(std::move(names)), scale_(std::move(scale)), loss_(loss) {}

  ObjectiveKind kind() const override { return ObjectiveKind::regression; }
  int outputs() const override { return 2 * static_cast<int>(names_.size()); }
  const char* outputs_are() const override {
    return "to predict, a mean and a noise for each target";
  }
  const Loss& loss() const override { return loss_; }
  /// The outputs stay as they are, since floats on a device would round a large mean's error away.
  Value link(Graph& graph, const Value& outputs) const override;
  std::unique_ptr<Targets> targets(const Dataset::Impl& data, const Selection& training,
                                   const LossOptions& options) const override;

 private:
  std::vector<std::string> names_;
  TargetScale scale_;
  const Loss& loss_;
};

/// The standard deviation that a noise output stands for, in standard units.
double noise_of(double output);
/// log N(value; mean, deviation²)
double log_density(double value, double mean, double deviation);

}  // namespace convlet
