// The metrics of regression, as scikit-learn defines them.
#pragma once

#include <span>
#include <vector>

#include "app/tasks/assessor.h"
#include "app/tasks/risk_coverage.h"

namespace convlet {

class NumberAssessor final : public Assessor {
 public:
  NumberAssessor(const Answers& answers, const AssessOptions& options)
      : truth_(answers.values), applied_(options.applied) {}

  Assessment finish() override;
  std::vector<Statistic> headline(SampleWeights weights) const override;

 private:
  struct Cell {
    double value, error, width;
    bool is_covered;
  };

  RegressionMetrics metrics(SampleWeights weights) const;

  std::span<const float> truth_;
  const Calibration* applied_;
  std::vector<std::vector<Cell>> targets_;  // for each target, a cell for each sample
  std::vector<double> log_likelihoods_;
  RiskCoverage by_deviation_;
};

/// The lowest std first, each with its absolute error, averaged over the targets. `truth` has a row
/// of targets for each prediction.
RiskCoverage rank_by_deviation(std::span<const Prediction> predictions,
                               std::span<const float> truth);

/// |truth − mean| / std of each prediction for one target, in ascending order.
std::vector<double> sorted_z_scores(std::span<const Prediction> predictions,
                                    std::span<const float> truth, std::size_t target);

}  // namespace convlet
