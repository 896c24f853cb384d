#pragma once

#include <span>
#include <vector>

#include "app/tasks/statistic.h"

namespace convlet {

/// The samples in ascending order of uncertainty, each with its error. Samples that are equally
/// uncertain share their errors, so that their order does not matter.
class RiskCoverage {
 public:
  RiskCoverage() = default;
  RiskCoverage(std::span<const Prediction> predictions, Measure measure,
               std::span<const double> errors);

  struct Sample {
    int position = 0;
    bool ends_tie = true;  // the next sample is more uncertain
    double uncertainty = 0;
    double error = 0;
  };
  std::span<const Sample> samples() const { return samples_; }

  /// Element k is the mean error of the k + 1 surest samples.
  std::vector<double> curve() const;
  /// The mean of that curve.
  double area(SampleWeights weights) const;
  /// `answered` and `error_when_answered`. `is_share` is true if each error is 0 or 1.
  std::vector<Statistic> under(double max_uncertainty, SampleWeights weights, bool is_share) const;

 private:
  void for_each_risk(SampleWeights weights, const auto& visit) const;

  std::vector<Sample> samples_;
};

}  // namespace convlet
