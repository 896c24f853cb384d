// Running sums over the passes for one sample's labels or numbers, as PassStatistics has for
// classes.
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "app/model/model_state.h"
#include "convlet/predict.h"
#include "model/pass_statistics.h"

namespace convlet {

/// Welford's, which keeps a small spread about a large mean.
struct RunningMoments {
  int count = 0;
  double mean = 0;
  double squares = 0;

  void add(double value) {
    const double apart = value - mean;
    mean += apart / ++count;
    squares += apart * (value - mean);
  }
  double variance() const { return squares / count; }
};

/// In nats.
double binary_entropy(double probability);

class LabelStatistics {
 public:
  explicit LabelStatistics(std::size_t labels) : labels_(labels) {}

  void add(std::span<const float> probabilities);
  int passes() const { return labels_[0].probability.count; }
  Prediction summary() const;

 private:
  struct Sums {
    RunningMoments probability;
    double entropy = 0;
    int votes = 0;
  };
  std::vector<Sums> labels_;
};

class NumberStatistics {
 public:
  /// With `truth`, the summary has its log-likelihood.
  NumberStatistics(std::size_t targets, std::span<const float> truth)
      : targets_(targets), truth_(truth) {}

  /// Each target's mean and noise, side by side and in its own units.
  void add(std::span<const float> gaussians);
  int passes() const { return targets_[0].mean.count; }
  Prediction summary() const;

 private:
  struct Sums {
    RunningMoments mean;
    double noise_squares = 0;
  };
  std::vector<Sums> targets_;
  std::span<const float> truth_;
  double log_density_sum_ = 0;  // the logarithm of the sum
};

/// Whichever suits a model's objective.
class SampleStatistics {
 public:
  SampleStatistics(const ModelState& model, std::span<const float> truth);

  /// Takes a row of a member's results. Returns it as saved samples have it, in `scratch` if need
  /// be.
  std::span<const float> add(const ModelState& member, std::span<const float> row,
                             std::vector<float>& scratch);
  /// A row as the other `add` returns it.
  void add(std::span<const float> row);
  void add_tally(std::span<const float> tally) { std::get<PassStatistics>(sums_).add_tally(tally); }
  int passes() const;
  Prediction summary() const;

 private:
  std::variant<PassStatistics, LabelStatistics, NumberStatistics> sums_{PassStatistics(0)};
};

/// For people: the labels that are marked, as in "cat|dog", or the numbers.
std::string targets_text(const ModelState& model, std::span<const float> targets);
/// The same for a prediction, with each number's standard deviation.
std::string prediction_text(const ModelState& model, const Prediction& prediction);

/// Sets the labels that apply. If there are no thresholds, each is a half.
void apply_thresholds(std::span<const double> thresholds, Prediction& prediction);
/// Sets the intervals to so many standard deviations. If there are no widths, a Gaussian's 90%.
void apply_widths(std::span<const double> widths, Prediction& prediction);

}  // namespace convlet
