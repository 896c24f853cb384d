// Fitting error bars to held-out samples. `truth` has a row for each prediction.
#pragma once

#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "app/model/fitted.h"

namespace convlet {

/// The coverage of the intervals until a model is calibrated.
constexpr double default_coverage = 0.9;
/// With fewer independent held-out samples, the noise is fitted by cross-validation instead.
constexpr int fewest_to_fit_noise = 20;

/// A network underestimates its noise, since it learns it from training errors. This corrects one
/// target's noise, in that target's units: sqrt((factor·noise)² + floor²).
struct NoiseFit {
  double factor = 1;
  double floor = 0;

  double operator()(double noise) const { return std::hypot(factor * noise, floor); }
};

/// The Fitted::task_state of a regression model.
struct Noise {
  std::vector<NoiseFit> fits{};  // for each target, or none
  /// The half-widths of uncalibrated 90% intervals in standard deviations, with dropout off and on.
  /// An empty list stands for a Gaussian's 1.645.
  std::array<std::vector<double>, 2> widths{};
  bool is_known = true;  // false for an imported network, which predicts only means

  static const Noise& in(const Fitted& fitted);
  static Noise& edit(Fitted& fitted);
  /// Fits the noise and the widths. `clusters` is the effective number of independent samples.
  static Noise fit(std::span<const Prediction> predictions, std::span<const float> truth,
                   double clusters);

  const std::vector<double>& widths_for(int mc_samples) const {
    return widths.at(mc_samples > 1 ? 1 : 0);
  }
};

/// One standard deviation for all the targets. It ranks samples the same in any units.
double geometric_mean_std(std::span<const Estimate> estimates);

/// For each target, the maximum-likelihood correction.
std::vector<NoiseFit> fit_noise(std::span<const Prediction> predictions,
                                std::span<const float> truth);
void apply_noise(std::span<const NoiseFit> fits, Prediction& prediction);

/// Split conformal prediction: for each target, the |error| / std of rank (n +
/// cluster_size)·coverage.
std::vector<double> fit_widths(std::span<const Prediction> predictions,
                               std::span<const float> truth, double coverage,
                               double cluster_size = 1);
/// Sets each interval to mean ± width·std. Without widths, it is a Gaussian's 90% interval.
void apply_widths(std::span<const double> widths, Prediction& prediction);

}  // namespace convlet
