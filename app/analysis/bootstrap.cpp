#include "app/analysis/bootstrap.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <unordered_map>

#include "app/tasks/distributions.h"
#include "app/tasks/running_moments.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/system/machine.h"

namespace convlet {
namespace {

/// A large set gets fewer, since its intervals are narrow and each replicate takes long.
int replicates_for(int samples) { return std::clamp(2'000'000 / samples, 200, 1000); }

/// For each position, its cluster, counted from 0.
std::vector<int> cluster_numbers(const Selection& samples) {
  std::unordered_map<int, int> numbers;
  std::vector<int> found;
  found.reserve(samples.size());
  for (const int index : samples.indices)
    found.push_back(numbers.try_emplace(samples.cluster_of(index), numbers.size()).first->second);
  return found;
}

std::vector<int> drawn_weights(std::span<const int> cluster_of, std::uint64_t clusters,
                               std::uint64_t seed) {
  std::mt19937_64 random(seed);  // the standard fixes its output, unlike that of a distribution
  std::vector<int> draws(clusters), weights(cluster_of.size());
  for (std::uint64_t i = 0; i < clusters; ++i) ++draws[(random() >> 32) * clusters >> 32];
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = draws[cluster_of[i]];
  return weights;
}

double quantile_of(std::span<const double> sorted, double level) {
  return interpolate(sorted, level * (sorted.size() - 1));
}

}  // namespace

Bootstrap::Bootstrap(std::span<const Assessor* const> methods, const Selection& samples,
                     std::uint64_t seed, int threads)
    : clusters_(samples) {
  const int replicates = clusters_.count > 1 ? replicates_for(samples.size()) : 0;
  for (const Assessor* method : methods)
    for (const Statistic& one : method->headline(std::vector(samples.size(), 1)))
      methods_[method].push_back({one, std::vector<double>(replicates)});

  const std::vector<int> cluster_of = cluster_numbers(samples);
  cpu::ThreadPool(threads_or_cores(threads)).for_each(replicates, [&](int draw, int /*thread*/) {
    const std::vector<int> weights =
        drawn_weights(cluster_of, clusters_.count, seed * replicates + draw);
    for (auto& [method, metrics] : methods_)
      for (auto resampled = metrics.begin(); const Statistic& one : method->headline(weights))
        resampled++->replicates[draw] = one.metric.value;
  });
}

// The percentile interval, with three corrections:
// - It is moved so that the replicates' median is at the estimate, since resampling raises ECE.
// - It is too narrow for few clusters or trials, so it is widened by Student's t
//   (Hesterberg, 2015).
// - A proportion near 0 or 1 hardly varies, so it also includes Wilson's interval, for the number
//   of trials that would give the replicates' variance (Korn and Graubard, 1998).
std::optional<std::pair<double, double>> Bootstrap::interval_of(const Resampled& one) const {
  const double estimate = one.estimate.metric.value;
  std::vector<double> values = one.replicates;
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (!std::isfinite(estimate) || 2 * values.size() <= one.replicates.size()) return std::nullopt;
  std::ranges::sort(values);

  const double trials = one.estimate.trials / clusters_.mean_size;  // independent ones
  const double n = std::max(
      trials > 0 ? std::min(trials, clusters_.effective_count) : clusters_.effective_count, 2.0);
  const double widening = std::sqrt(n / (n - 1)) * student_975(n - 1) / normal_975;
  const auto bound = [&](double level) {
    return std::clamp(estimate + widening * (quantile_of(values, level) - quantile_of(values, 0.5)),
                      one.estimate.least, one.estimate.most);
  };
  double low = std::min(bound(0.025), estimate), high = std::max(bound(0.975), estimate);
  if (one.is_proportion) {
    RunningMoments moments;
    for (const double value : values) moments.add(value);
    const double share = std::clamp(estimate, 0.0, 1.0), variance = share * (1 - share);
    const auto [least, most] =
        wilson_interval(share, variance > 0 && moments.variance() > 0 && trials >= 2
                                   ? variance / (moments.variance() * widening * widening)
                                   : trials);
    low = std::min(low, least), high = std::max(high, most);
  }
  return std::pair(low, high);
}

std::vector<Metric> Bootstrap::metrics_of(const Assessor& method) const {
  std::vector<Metric> metrics;
  for (const Resampled& one : methods_.at(&method))
    metrics.emplace_back(one.estimate.metric).interval = interval_of(one);
  return metrics;
}

std::vector<MetricDifference> Bootstrap::differences(const Assessor& method,
                                                     const Assessor& baseline) const {
  const auto key_of = [](const Resampled& one) { return one.estimate.metric.key; };
  std::vector<MetricDifference> all;
  for (const Resampled& own : methods_.at(&method)) {
    const auto other = std::ranges::find(methods_.at(&baseline), key_of(own), key_of);
    const Statistic::Better better = own.estimate.better;
    if (other == methods_.at(&baseline).end() || better == Statistic::Better::neither) continue;
    Resampled gap{{own.estimate.metric, better, -Statistic::unlimited, Statistic::unlimited,
                   own.estimate.trials},
                  own.replicates,
                  false};
    Metric& metric = gap.estimate.metric;
    metric.value -= other->estimate.metric.value;
    for (std::size_t i = 0; i < gap.replicates.size(); ++i)
      gap.replicates[i] -= other->replicates[i];
    const auto interval = metric.interval = interval_of(gap);
    all.push_back({metric,
                   better == Statistic::Better::higher ? metric.value > 0 : metric.value < 0,
                   interval && (interval->first > 0 || interval->second < 0)});
  }
  return all;
}

}  // namespace convlet
