// Metrics in a form that the bootstrap can resample.
#pragma once

#include <limits>
#include <span>
#include <string>
#include <utility>

#include "convlet/evaluate.h"

namespace convlet {

/// How many times each sample counts.
using SampleWeights = std::span<const int>;

/// A metric, with what is needed for its confidence interval and for comparing it.
struct Statistic {
  enum class Better { lower, higher, neither };
  static constexpr double unlimited = std::numeric_limits<double>::infinity();

  Metric metric;
  Better better = Better::neither;
  double least = 0;
  double most = unlimited;
  double trials = 0;  // for a proportion, the number of samples that it rests on

  static Statistic loss(std::string key, std::string title, double value) {
    return {{std::move(key), std::move(title), value}, Better::lower};
  }
  /// From 0 to 1, where higher is better.
  static Statistic score(std::string key, std::string title, double value, double trials = 0) {
    return {{std::move(key), std::move(title), value}, Better::higher, 0, 1, trials};
  }
  /// NaN if `whole` is 0.
  static Statistic share(std::string key, std::string title, double part, double whole,
                         Better better = Better::higher) {
    const double value = whole > 0 ? part / whole : std::numeric_limits<double>::quiet_NaN();
    return {{std::move(key), std::move(title), value, true}, better, 0, 1, whole};
  }
};

}  // namespace convlet
