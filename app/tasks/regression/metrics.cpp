#include "app/tasks/regression/metrics.h"

#include <algorithm>
#include <cmath>

#include "app/tasks/regression/regression.h"
#include "app/tasks/running_moments.h"

namespace convlet {
namespace {

TargetMetrics metrics_of_target(std::span<const Prediction> predictions,
                                std::span<const float> truth, std::size_t target) {
  const std::size_t count = predictions.size(), width = truth.size() / count;
  RunningMoments values;
  double squares = 0, errors = 0, covered = 0, widths = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Estimate& estimate = predictions[i].estimates[target];
    const double value = truth[i * width + target];
    values.add(value);
    squares += std::pow(value - estimate.mean, 2);
    errors += std::abs(value - estimate.mean);
    covered += value >= estimate.lower && value <= estimate.upper ? 1 : 0;
    widths += estimate.upper - estimate.lower;
  }
  const double r2 = values.squares > 0 ? 1 - squares / values.squares : squares > 0 ? 0 : 1;
  return {std::sqrt(squares / count), errors / count, r2, covered / count, widths / count};
}

}  // namespace

Assessment assess_regression(std::span<const Prediction> predictions,
                             std::span<const float> truth) {
  const std::size_t width = predictions[0].estimates.size();
  Assessment result;
  RegressionMetrics& all = result.regression.emplace();
  for (std::size_t c = 0; c < width; ++c) {
    const TargetMetrics& one = all.targets.emplace_back(metrics_of_target(predictions, truth, c));
    for (const auto metric : {&TargetMetrics::rmse, &TargetMetrics::mae, &TargetMetrics::r2,
                              &TargetMetrics::coverage, &TargetMetrics::mean_width})
      all.*metric += one.*metric / width;
  }
  for (std::size_t i = 0; i < predictions.size(); ++i) {
    double of_one_gaussian = 0;
    for (std::size_t c = 0; const Estimate& estimate : predictions[i].estimates)
      of_one_gaussian +=
          log_density(truth[i * width + c++], estimate.mean, estimate.standard_deviation);
    all.log_likelihood +=
        predictions[i].log_likelihood.value_or(of_one_gaussian) / predictions.size();
  }
  result.r2 = all.r2;
  result.nll = -all.log_likelihood;
  result.headline = {{"rmse", "RMSE", all.rmse},
                     {"mae", "MAE", all.mae},
                     {"r2", "R²", all.r2},
                     {"log_likelihood", "log-likelihood", all.log_likelihood},
                     {"coverage", "coverage", all.coverage, true}};
  return result;
}

std::vector<double> sorted_z_scores(std::span<const Prediction> predictions,
                                    std::span<const float> truth, std::size_t target) {
  const std::size_t width = truth.size() / predictions.size();
  std::vector<double> scores;
  scores.reserve(predictions.size());
  for (const Prediction& prediction : predictions) {
    const Estimate& estimate = prediction.estimates[target];
    scores.push_back(std::abs(truth[scores.size() * width + target] - estimate.mean) /
                     estimate.standard_deviation);
  }
  std::ranges::sort(scores);
  return scores;
}

}  // namespace convlet
