// The metrics of classification.
#pragma once

#include <span>
#include <vector>

#include "app/tasks/assessor.h"

namespace convlet {

/// Keeps its predictions without their lists.
class ClassAssessor final : public Assessor {
 public:
  explicit ClassAssessor(std::span<const int> labels) : labels_(labels) {
    predictions_.reserve(labels.size());
  }

  void add(Prediction&& prediction) override;
  Assessment finish(bool confusion_matrix, bool calibrated) const override;
  /// McNemar's test, at three standard errors.
  bool clearly_beats(const Assessor& other) const override;

 private:
  std::span<const int> labels_;
  std::size_t classes_ = 0;
  double nll_ = 0;
  double brier_ = 0;
  SetMetrics sets_;
};

Assessment assess(std::span<const Prediction> predictions, std::span<const int> labels,
                  bool confusion_matrix);

/// One cell of the confusion matrix.
std::size_t confused(const Assessment& assessment, int label, int predicted);

/// Element k is the share of errors among the k + 1 most confident predictions.
std::vector<double> risk_by_coverage(std::span<const Prediction> predictions,
                                     std::span<const int> labels);

}  // namespace convlet
