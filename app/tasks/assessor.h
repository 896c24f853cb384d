#pragma once

#include <span>
#include <utility>
#include <vector>

#include "convlet/evaluate.h"

namespace convlet {

/// The ground truth of some samples, with classes and targets in the model's order. The task's
/// TargetFormat says which of the two lists it uses.
struct Answers {
  std::vector<int> labels{};
  std::vector<float> values{};  // a row for each sample

  std::span<const float> row(std::size_t sample, std::size_t width) const {
    return std::span(values).subspan(sample * width, width);
  }
};

/// Computes a task's metrics from predictions that arrive one at a time, in the order of their
/// ground truth. It keeps a reference to that.
class Assessor {
 public:
  virtual ~Assessor() = default;

  virtual void add(Prediction&& prediction) { predictions_.push_back(std::move(prediction)); }
  /// `calibrated` says whether the predictions have been through the model's calibration.
  virtual Assessment finish(bool confusion_matrix, bool calibrated) const = 0;
  /// Whether these predictions are significantly better than another's for the same samples.
  virtual bool clearly_beats(const Assessor& /*other*/) const { return false; }

  /// A task may have dropped their long lists, to save memory.
  std::span<const Prediction> predictions() const { return predictions_; }

 protected:
  std::vector<Prediction> predictions_;
};

/// For a task whose metrics are a function of all the predictions and Answers::values.
template <Assessment (*Assess)(std::span<const Prediction>, std::span<const float>)>
class RowAssessor final : public Assessor {
 public:
  explicit RowAssessor(const Answers& answers) : truth_(answers.values) {}

  Assessment finish(bool /*confusion_matrix*/, bool /*calibrated*/) const override {
    return Assess(predictions_, truth_);
  }

 private:
  std::span<const float> truth_;
};

/// Drops the probabilities and the prediction set, whose size grows with the number of classes.
inline Prediction without_lists(Prediction&& prediction) {
  prediction.probabilities = std::vector<float>();
  prediction.prediction_set = std::vector<int>();
  return std::move(prediction);
}

}  // namespace convlet
