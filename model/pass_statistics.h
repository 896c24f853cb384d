#pragma once

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "convlet/class_uncertainty.h"

namespace convlet {

/// In nats.
double entropy(const auto& probabilities) {
  double sum = 0;
  for (const auto p : probabilities)
    if (p > 0) sum -= double{p} * std::log(p);
  return sum;
}

/// Running sums over the passes of MC dropout for one image. Its size does not grow with them.
class PassStatistics {
 public:
  explicit PassStatistics(std::size_t classes) : classes_(classes) {}

  void add(std::span<const float> probabilities);
  /// Several passes at once, as op::Tally sums them.
  void add_tally(std::span<const float> tally);
  int passes() const { return passes_; }
  ClassUncertainty summary() const;

 private:
  struct ClassSums {
    double probability = 0;
    double square = 0;
    int votes = 0;
  };

  std::vector<ClassSums> classes_;
  double entropy_sum_ = 0;
  int passes_ = 0;
};

}  // namespace convlet
