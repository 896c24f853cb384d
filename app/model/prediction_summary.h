// Detects that a batch of inputs is unlike the calibration data, from the model's outputs alone
// (black-box shift detection; Lipton et al., 2018, and Rabanser et al., 2019).
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "app/datasets/split.h"
#include "convlet/predict.h"

namespace convlet {

class TaskInference;

/// The distributions of the uncertainty and of the answers, over the calibration samples.
struct PredictionSummary {
  /// shares[i] of the values are at most edges[i].
  struct Distribution {
    std::vector<double> edges{};
    std::vector<double> shares{};
  };

  std::array<Distribution, 2> distributions{};
  int samples = 0;
  int clusters = 0;
  double effective_count = 0;

  static PredictionSummary of(const TaskInference& task, std::span<const Prediction> predictions,
                              const ClusterSizes& clusters);
  bool is_valid() const;
};

/// Two-sample Kolmogorov–Smirnov tests of a batch against a summary, in constant memory.
class ShiftCheck {
 public:
  ShiftCheck(const TaskInference& task, const PredictionSummary& summary);

  void add(const Prediction& prediction);
  bool has_enough() const { return count_ >= 20; }
  /// How the batch differs, in words. Empty if it does not.
  std::string finding() const;

 private:
  const TaskInference& task_;
  const PredictionSummary& summary_;
  std::array<std::vector<std::size_t>, 2> counts_;  // between the edges
  std::size_t count_ = 0;
};

}  // namespace convlet
