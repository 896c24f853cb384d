// The ROC and precision–recall curves of one class or label, as scikit-learn defines them.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "app/tasks/statistic.h"

namespace convlet {

/// Whether there is room to keep and rank every sample's score for every class.
inline bool can_rank(std::size_t samples, std::size_t classes) {
  return classes <= 16 || samples * classes <= 1 << 23;
}

/// The samples in descending order of a score. It is sorted once, for any number of weightings.
class Ranking {
 public:
  Ranking(std::span<const float> scores, const std::function<bool(int)>& is_positive);

  /// The counts at a threshold just below the score of some positive samples.
  struct Cut {
    double threshold = 0;  // halfway to the next lower score
    double true_positives = 0;
    double false_positives = 0;
    double false_positives_above = 0;  // without those that tie with the positive samples

    double precision() const { return true_positives / (true_positives + false_positives); }
  };
  /// From the highest threshold down to the first one that takes every positive sample.
  std::vector<Cut> cuts() const;

  struct Areas {
    double positives = 0;
    double negatives = 0;
    double roc_auc = 0;            // NaN unless there are both
    double average_precision = 0;  // NaN without positives
  };
  /// `total` is the sum of the weights.
  Areas areas(SampleWeights weights, double total) const;

 private:
  /// A range of order_ with one score. Its positive samples come first, and there is at least one.
  struct Tie {
    int first, first_negative, end;
    double threshold;
  };

  std::vector<int> order_;  // without the samples that score below every positive one
  std::vector<Tie> ties_;
};

/// `roc_auc` and `average_precision`, as means over the rankings that have both kinds of samples.
std::vector<Statistic> mean_areas(std::span<const Ranking::Areas> each);

}  // namespace convlet
