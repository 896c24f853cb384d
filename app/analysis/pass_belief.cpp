#include "app/analysis/pass_belief.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "app/analysis/target_statistics.h"
#include "model/pass_statistics.h"

namespace convlet {
namespace {

/// Smaller weights count as none, since denormal numbers are slow.
constexpr float least_weight = 1e-15F;

constexpr std::size_t drawn_numbers = 200;

float surprise(float p) { return p > 0 ? -p * std::log(p) : 0; }

}  // namespace

PassBelief::PassBelief(ObjectiveKind objective, std::size_t passes, std::uint64_t seed)
    : objective_(objective),
      passes_(passes),
      random_(seed, RandomStream::Purpose::shuffle, 0),
      weights_(passes, 1 / static_cast<float>(passes)) {}

void PassBelief::expect(const auto& value, std::span<float> means) const {
  std::ranges::fill(means, 0);
  for (std::size_t t = 0; t < passes_; ++t)
    if (const auto x = static_cast<float>(value(t)); std::abs(x) > least_weight)
      for (std::size_t m = 0; m < means.size(); ++m) means[m] += x * weights_[t * means.size() + m];
}

double PassBelief::information(std::span<const float> sample) const {
  const std::size_t width = sample.size() / passes_;
  std::vector<float> means(chances_.size()), squares(means.size()), noises(means.size());
  double sum = 0;
  const auto add = [&](const auto& of_outcome) {
    for (std::size_t m = 0; m < means.size(); ++m) sum += chances_[m] * of_outcome(m);
  };

  if (objective_ == ObjectiveKind::regression) {
    for (std::size_t c = 0; c < width; c += 2) {
      // In units of the first pass, so that floats keep their digits.
      const auto mean = [&](std::size_t t) {
        return (sample[t * width + c] - sample[c]) / sample[c + 1];
      };
      expect(mean, means);
      expect([&](std::size_t t) { return mean(t) * mean(t); }, squares);
      expect([&](std::size_t t) { return std::pow(sample[t * width + c + 1] / sample[c + 1], 2); },
             noises);
      add([&](std::size_t m) {
        return std::log1p(std::max(0.0F, squares[m] - means[m] * means[m]) /
                          std::max(noises[m], least_weight)) /
               2;
      });
    }
    return sum;
  }
  // The entropy of the mean, less the mean of the entropies.
  const bool are_labels = objective_ == ObjectiveKind::multi_label;
  const auto term = [&](float p) { return surprise(p) + (are_labels ? surprise(1 - p) : 0); };
  for (std::size_t c = 0; c < width; ++c) {
    expect([&](std::size_t t) { return sample[t * width + c]; }, means);
    add([&](std::size_t m) { return term(means[m]); });
  }
  expect(
      [&](std::size_t t) {
        const std::span row = sample.subspan(t * width, width);
        return std::transform_reduce(row.begin(), row.end(), 0.0, std::plus{}, term);
      },
      means);
  add([&](std::size_t m) { return -means[m]; });
  return sum;
}

void PassBelief::replace(std::vector<double> chances, const auto& weight) {
  std::vector<float> weights(passes_ * chances.size());
  std::vector<double> row(passes_);
  for (std::size_t m = 0; m < chances.size(); ++m) {
    for (std::size_t t = 0; t < passes_; ++t) row[t] = weight(m, t);
    const double total = std::accumulate(row.begin(), row.end(), 0.0);
    for (std::size_t t = 0; t < passes_; ++t)
      if (row[t] > least_weight * total)
        weights[t * chances.size() + m] = static_cast<float>(row[t] / total);
  }
  chances_ = std::move(chances);
  weights_ = std::move(weights);
}

void PassBelief::branch(std::size_t answers, const auto& chance) {
  const std::size_t before = chances_.size();
  std::vector<float> all(answers * before);
  for (std::size_t a = 0; a < answers; ++a)
    expect([&](std::size_t t) { return chance(a, t); }, std::span(all).subspan(a * before, before));

  // Past the limit, systematic resampling keeps each in proportion to its chance.
  const bool keeps_all = all.size() <= most_outcomes;
  std::vector<std::size_t> kept;
  std::vector<double> chances;
  double position = random_.uniform();
  for (std::size_t i = 0; i < all.size(); ++i) {
    const double exact = all[i] * chances_[i % before];
    const double start = std::exchange(position, position + exact * most_outcomes);
    const double share =
        keeps_all ? exact : (std::floor(position) - std::floor(start)) / most_outcomes;
    if (share <= 0) continue;
    kept.push_back(i);
    chances.push_back(share);
  }
  replace(std::move(chances), [&](std::size_t m, std::size_t t) {
    return double{weight(kept[m] % before, t)} * chance(kept[m] / before, t);
  });
}

void PassBelief::draw_number(std::span<const float> sample, std::size_t target) {
  const auto gaussian = [&](std::size_t t) {
    return sample.subspan(t * (sample.size() / passes_) + 2 * target, 2);
  };
  const auto parent = [&](std::size_t m) { return m % chances_.size(); };
  std::vector<double> numbers(drawn_numbers);
  for (std::size_t m = 0; m < numbers.size(); ++m) {
    std::size_t t = 0;
    for (double left = random_.uniform(); t + 1 < passes_ && (left -= weight(parent(m), t)) > 0;)
      ++t;
    const double radius = std::sqrt(-2 * std::log(1 - random_.uniform()));  // Box and Muller
    numbers[m] = gaussian(t)[0] +
                 gaussian(t)[1] * radius * std::cos(2 * std::numbers::pi * random_.uniform());
  }
  replace(std::vector(drawn_numbers, 1.0 / drawn_numbers), [&](std::size_t m, std::size_t t) {
    return weight(parent(m), t) * std::exp(log_density(numbers[m], gaussian(t)[0], gaussian(t)[1]));
  });
}

void PassBelief::observe(std::span<const float> sample) {
  const std::size_t width = sample.size() / passes_;
  if (objective_ == ObjectiveKind::classification)
    return branch(width, [&](std::size_t c, std::size_t t) { return sample[t * width + c]; });
  for (std::size_t c = 0; c < width && objective_ == ObjectiveKind::multi_label; ++c)
    branch(2, [&](std::size_t applies, std::size_t t) {
      return applies == 1 ? sample[t * width + c] : 1 - sample[t * width + c];
    });
  for (std::size_t c = 0; c < width / 2 && objective_ == ObjectiveKind::regression; ++c)
    draw_number(sample, c);
}

double PassBelief::entropy() const {
  double sum = 0;
  for (std::size_t i = 0; i < weights_.size(); ++i)
    sum += chances_[i % chances_.size()] * surprise(weights_[i]);
  return sum;
}

}  // namespace convlet
