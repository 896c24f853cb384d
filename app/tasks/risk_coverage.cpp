#include "app/tasks/risk_coverage.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace convlet {

RiskCoverage::RiskCoverage(std::span<const Prediction> predictions, Measure measure,
                           std::span<const double> errors) {
  samples_.reserve(predictions.size());
  for (int i = 0; i < std::ssize(predictions); ++i)
    samples_.push_back({i, true, uncertainty(predictions[i], measure), errors[i]});
  std::ranges::stable_sort(samples_, {}, &Sample::uncertainty);
  for (std::size_t i = 1; i < samples_.size(); ++i)
    samples_[i - 1].ends_tie = samples_[i].uncertainty > samples_[i - 1].uncertainty;
}

void RiskCoverage::for_each_risk(SampleWeights weights, const auto& visit) const {
  double errors = 0, answered = 0, errors_in_tie = 0;
  int tied = 0;
  for (const Sample& sample : samples_) {
    tied += weights[sample.position];
    errors_in_tie += weights[sample.position] * sample.error;
    if (!sample.ends_tie || tied == 0) continue;
    const double error_each = std::exchange(errors_in_tie, 0) / tied;
    for (; tied > 0; --tied) {
      errors += error_each;
      visit(errors / ++answered);
    }
  }
}

std::vector<double> RiskCoverage::curve() const {
  std::vector<double> risks;
  for_each_risk(std::vector(samples_.size(), 1), [&](double risk) { risks.push_back(risk); });
  return risks;
}

double RiskCoverage::area(SampleWeights weights) const {
  double sum = 0, count = 0;
  for_each_risk(weights, [&](double risk) { sum += risk, ++count; });
  return sum / count;
}

std::vector<Statistic> RiskCoverage::under(double max_uncertainty, SampleWeights weights,
                                           bool is_share) const {
  double all = 0, answered = 0, errors = 0;
  for (const Sample& sample : samples_) {
    const int weight = weights[sample.position];
    all += weight;
    if (sample.uncertainty <= max_uncertainty) answered += weight, errors += weight * sample.error;
  }
  using enum Statistic::Better;
  const char* key = "error_when_answered";
  return {Statistic::share("answered", "answered", answered, all, neither),
          is_share
              ? Statistic::share(key, "error when answered", errors, answered, lower)
              : Statistic::loss(key, "MAE when answered", answered > 0 ? errors / answered : NAN)};
}

}  // namespace convlet
