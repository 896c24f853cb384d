#pragma once

#include <span>
#include <utility>
#include <vector>

#include "app/tasks/statistic.h"
#include "convlet/calibrate.h"

namespace convlet {

/// The ground truth of some samples, with classes and targets in the model's order. The task's
/// TargetFormat says which of the two lists it uses.
struct Answers {
  std::vector<int> labels{};
  std::vector<float> values{};  // a row for each sample

  std::span<const float> row(std::size_t sample, std::size_t width) const {
    return std::span(values).subspan(sample * width, width);
  }
  /// Those at these positions, out of `samples` in all.
  Answers at(std::span<const int> positions, std::size_t samples) const;
};

struct AssessOptions {
  const Calibration* applied = nullptr;  // the calibration that the predictions have been through
  int positive_class = 1;                // of two
};

/// Of two classes, the one that sensitivity and average precision refer to. As in scikit-learn it
/// is the second, unless the model's calibration names one.
inline int positive_class(const std::optional<Calibration>& calibration) {
  return calibration && calibration->operating_point ? calibration->operating_point->positive : 1;
}

/// Computes a task's metrics from predictions that arrive one at a time, in the order of their
/// ground truth. It keeps references to that, and to any calibration that they have been through.
class Assessor {
 public:
  virtual ~Assessor() = default;

  virtual void add(Prediction&& prediction) { predictions_.push_back(std::move(prediction)); }
  /// Called once, after the last prediction. It leaves Assessment::confusion empty.
  virtual Assessment finish() = 0;
  /// The headline metrics, if the samples had these weights. It may only be called after finish.
  virtual std::vector<Statistic> headline(SampleWeights weights) const = 0;
  /// Whether these predictions are significantly better than another's for the same samples.
  virtual bool clearly_beats(const Assessor& /*other*/) const { return false; }

  /// A task may have dropped their long lists, to save memory.
  std::span<const Prediction> predictions() const { return predictions_; }

 protected:
  /// An assessment with only the headline metrics, where each sample counts once.
  Assessment with_headline() const;

  std::vector<Prediction> predictions_;
};

/// One class's metrics. `labelled` is TP + FN, `predicted` is TP + FP, and `right` is TP, where TP
/// counts the true positives, FN the false negatives and FP the false positives.
ClassMetrics metrics_from_counts(std::size_t samples, std::size_t labelled, std::size_t predicted,
                                 std::size_t right);
/// Makes Assessment::confusion from the cells.
void fill_confusion_matrix(Assessment& assessment);

/// Drops the probabilities and the prediction set, whose size grows with the number of classes.
inline Prediction without_lists(Prediction&& prediction) {
  prediction.probabilities = std::vector<float>();
  prediction.prediction_set = std::vector<int>();
  return std::move(prediction);
}

}  // namespace convlet
