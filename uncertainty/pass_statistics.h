#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "convlet/predict.h"

namespace convlet {

/// Running sums over the passes of MC dropout for one image. Its size does not grow with them.
class PassStatistics {
 public:
  explicit PassStatistics(std::size_t classes) : classes_(classes) {}

  void add(std::span<const float> probabilities);
  Prediction summary() const;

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
