// Confidence intervals by the cluster bootstrap, which draws whole groups with replacement.
#pragma once

#include <map>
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
  std::vector<Metric> metrics_of(const Assessor& method) const;
  /// For the metrics that both have, and that can be better or worse.
  std::vector<MetricDifference> differences(const Assessor& method, const Assessor& baseline) const;

 private:
  struct Resampled {
    Statistic estimate;
    std::vector<double> replicates{};
    bool is_proportion = estimate.trials > 0;
  };

  std::optional<std::pair<double, double>> interval_of(const Resampled& one) const;

  ClusterSizes clusters_;
  std::map<const Assessor*, std::vector<Resampled>> methods_;
};

}  // namespace convlet
