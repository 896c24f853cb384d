#include "app/tasks/regression/metrics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "app/tasks/regression/regression.h"

namespace convlet {

RegressionMetrics NumberAssessor::metrics(SampleWeights weights) const {
  const double count = std::accumulate(weights.begin(), weights.end(), 0.0);
  RegressionMetrics all;
  for (const std::vector<Cell>& cells : targets_) {
    const auto mean_of = [&](const auto& value_of) {
      double sum = 0;
      for (std::size_t i = 0; i < cells.size(); ++i) sum += weights[i] * value_of(cells[i]);
      return sum / count;
    };
    const double mean = mean_of([](const Cell& one) { return one.value; });
    const double variance = mean_of([&](const Cell& one) { return std::pow(one.value - mean, 2); });
    const double squared = mean_of([](const Cell& one) { return one.error * one.error; });
    const TargetMetrics& target = all.targets.emplace_back(TargetMetrics{
        .rmse = std::sqrt(squared),
        .mae = mean_of([](const Cell& one) { return one.error; }),
        .r2 = variance > 0  ? 1 - squared / variance
              : squared > 0 ? 0
                            : 1,
        .coverage = mean_of([](const Cell& one) { return one.is_covered ? 1.0 : 0.0; }),
        .mean_width = mean_of([](const Cell& one) { return one.width; })});
    for (const auto metric : {&TargetMetrics::rmse, &TargetMetrics::mae, &TargetMetrics::r2,
                              &TargetMetrics::coverage, &TargetMetrics::mean_width})
      all.*metric += target.*metric / targets_.size();
  }
  all.log_likelihood =
      std::inner_product(log_likelihoods_.begin(), log_likelihoods_.end(), weights.begin(), 0.0) /
      count;
  return all;
}

std::vector<Statistic> NumberAssessor::headline(SampleWeights weights) const {
  const RegressionMetrics all = metrics(weights);
  using enum Statistic::Better;
  constexpr double unlimited = Statistic::unlimited;
  std::vector<Statistic> list{
      Statistic::loss("rmse", "RMSE", all.rmse),
      Statistic::loss("mae", "MAE", all.mae),
      {{"r2", "R²", all.r2}, higher, -unlimited, 1},
      {{"log_likelihood", "log-likelihood", all.log_likelihood}, higher, -unlimited},
      {{"coverage", "coverage", all.coverage, true}, neither, 0, 1, 1.0 * weights.size()}};
  if (applied_ != nullptr && applied_->referral)
    std::ranges::copy(by_deviation_.under(applied_->referral->max_uncertainty, weights, false),
                      std::back_inserter(list));
  return list;
}

Assessment NumberAssessor::finish() {
  targets_.resize(predictions_[0].estimates.size());
  auto value = truth_.begin();
  for (const Prediction& prediction : predictions_) {
    double of_one_gaussian = 0;
    for (auto cells = targets_.begin(); const Estimate& one : prediction.estimates) {
      const double truth = *value++;
      cells++->push_back({truth, std::abs(truth - one.mean), one.upper - one.lower,
                          truth >= one.lower && truth <= one.upper});
      of_one_gaussian += log_density(truth, one.mean, one.standard_deviation);
    }
    log_likelihoods_.push_back(prediction.log_likelihood.value_or(of_one_gaussian));
  }
  if (applied_ != nullptr && applied_->referral)
    by_deviation_ = rank_by_deviation(predictions_, truth_);

  Assessment result = with_headline();
  const RegressionMetrics& all =
      result.regression.emplace(metrics(std::vector(predictions_.size(), 1)));
  result.r2 = all.r2;
  result.nll = -all.log_likelihood;
  return result;
}

RiskCoverage rank_by_deviation(std::span<const Prediction> predictions,
                               std::span<const float> truth) {
  std::vector<double> errors;
  errors.reserve(predictions.size());
  for (auto value = truth.begin(); const Prediction& prediction : predictions) {
    double& error = errors.emplace_back();
    for (const Estimate& one : prediction.estimates)
      error += std::abs(*value++ - one.mean) / prediction.estimates.size();
  }
  return {predictions, Measure::standard_deviation, errors};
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
