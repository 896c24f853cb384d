// Confidence intervals by the cluster bootstrap, which draws whole groups with replacement.
#pragma once

#include <span>
#include <vector>

#include "app/datasets/split.h"
#include "app/tasks/assessor.h"

namespace convlet {

class Bootstrap {
 public:
  /// Each method has finished assessing `samples`. All get the same draws, so that their
  /// differences are paired. The result depends on the seed, and not on the threads.
  Bootstrap(std::span<const Assessor* const> methods, const Selection& samples, std::uint64_t seed,
            int threads);

  /// A method's headline metrics, with their intervals.
  std::vector<Metric> metrics_of(std::size_t method) const;
  /// For the metrics that both have, and that can be better or worse.
  std::vector<MetricDifference> differences(std::size_t method, std::size_t baseline) const;

 private:
  struct Resampled {
    Statistic estimate;
    std::vector<double> replicates{};
  };

  std::optional<std::pair<double, double>> interval_of(const Resampled& one) const;

  ClusterSizes clusters_;
  std::vector<std::vector<Resampled>> methods_;
};

}  // namespace convlet
