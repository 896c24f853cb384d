// The core of BatchBALD (Kirsch et al., 2019). Each pass is treated as a network that may be the
// true one, and a label is informative if it tells the passes apart. A batch's joint information is
// the sum of each sample's information, given the possible labels of the samples before it.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "runtime/graph/random.h"

namespace convlet {

/// A posterior over the passes for each outcome of the labels so far. All outcomes are kept while
/// there are at most max_outcomes, and are sampled after that. TaskInference gives the likelihood.
class PassBelief {
 public:
  static constexpr std::size_t max_outcomes = 1000;
  /// Smaller weights count as 0, since denormal numbers are slow.
  static constexpr float min_weight = 1e-15F;

  PassBelief(std::size_t passes, std::uint64_t seed)
      : passes_(passes),
        random_(seed, RandomStream::Purpose::shuffle, 0),
        weights_(passes, 1 / static_cast<float>(passes)) {}

  static float entropy_term(float p) { return p > 0 ? -p * std::log(p) : 0; }

  std::size_t passes() const { return passes_; }
  /// The probability of each outcome.
  const std::vector<double>& chances() const { return chances_; }
  float weight(std::size_t outcome, std::size_t pass) const {
    return weights_[pass * chances_.size() + outcome];
  }
  double uniform() { return random_.uniform(); }

  /// The expected entropy of the posterior, in nats.
  double entropy() const {
    double sum = 0;
    for (std::size_t i = 0; i < weights_.size(); ++i)
      sum += chances_[i % chances_.size()] * entropy_term(weights_[i]);
    return sum;
  }
  /// For each outcome, the posterior mean of value(pass).
  void expect(const auto& value, std::span<float> means) const;
  /// The entropy of the mean minus the mean entropy, for a row of probabilities from each pass.
  /// `term` is one probability's part of the entropy.
  double mutual_information(std::span<const float> sample, const auto& term) const;
  /// Splits each outcome by a label with `answers` values, whose likelihood is chance(answer,
  /// pass).
  void branch(std::size_t answers, const auto& chance);
  /// Sets new outcomes. weight(outcome, pass) is normalized here.
  void replace(std::vector<double> chances, const auto& weight);

 private:
  std::size_t passes_;
  RandomStream random_;
  std::vector<double> chances_{1};
  std::vector<float> weights_;  // (passes, outcomes)
};

void PassBelief::expect(const auto& value, std::span<float> means) const {
  std::ranges::fill(means, 0);
  for (std::size_t t = 0; t < passes_; ++t)
    if (const auto x = static_cast<float>(value(t)); std::abs(x) > min_weight)
      for (std::size_t m = 0; m < means.size(); ++m) means[m] += x * weights_[t * means.size() + m];
}

double PassBelief::mutual_information(std::span<const float> sample, const auto& term) const {
  const std::size_t width = sample.size() / passes_;
  std::vector<float> means(chances_.size());
  double sum = 0;
  for (std::size_t c = 0; c < width; ++c) {
    expect([&](std::size_t t) { return sample[t * width + c]; }, means);
    for (std::size_t m = 0; m < means.size(); ++m) sum += chances_[m] * term(means[m]);
  }
  expect(
      [&](std::size_t t) {
        const std::span row = sample.subspan(t * width, width);
        return std::transform_reduce(row.begin(), row.end(), 0.0, std::plus{}, term);
      },
      means);
  for (std::size_t m = 0; m < means.size(); ++m) sum -= chances_[m] * means[m];
  return sum;
}

void PassBelief::branch(std::size_t answers, const auto& chance) {
  const std::size_t before = chances_.size();
  std::vector<float> all(answers * before);
  for (std::size_t a = 0; a < answers; ++a)
    expect([&](std::size_t t) { return chance(a, t); }, std::span(all).subspan(a * before, before));

  // Past the limit, systematic resampling keeps each in proportion to its chance.
  const bool keeps_all = all.size() <= max_outcomes;
  std::vector<std::size_t> kept;
  std::vector<double> chances;
  double position = random_.uniform();
  for (std::size_t i = 0; i < all.size(); ++i) {
    const double exact = all[i] * chances_[i % before];
    const double start = std::exchange(position, position + exact * max_outcomes);
    const double share =
        keeps_all ? exact : (std::floor(position) - std::floor(start)) / max_outcomes;
    if (share <= 0) continue;
    kept.push_back(i);
    chances.push_back(share);
  }
  replace(std::move(chances), [&](std::size_t m, std::size_t t) {
    return double{weight(kept[m] % before, t)} * chance(kept[m] / before, t);
  });
}

void PassBelief::replace(std::vector<double> chances, const auto& weight) {
  std::vector<float> weights(passes_ * chances.size());
  std::vector<double> row(passes_);
  for (std::size_t m = 0; m < chances.size(); ++m) {
    for (std::size_t t = 0; t < passes_; ++t) row[t] = weight(m, t);
    const double total = std::accumulate(row.begin(), row.end(), 0.0);
    for (std::size_t t = 0; t < passes_; ++t)
      if (row[t] > min_weight * total)
        weights[t * chances.size() + m] = static_cast<float>(row[t] / total);
  }
  chances_ = std::move(chances);
  weights_ = std::move(weights);
}

}  // namespace convlet
