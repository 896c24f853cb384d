// The metrics of classification.
#pragma once

#include <span>
#include <vector>

#include "convlet/evaluate.h"

namespace convlet {

/// Drops the probabilities and the prediction set, whose size grows with the number of classes.
Prediction without_lists(Prediction&& prediction);

/// Makes an Assessment of predictions that come one at a time, in the order of the labels.
class Assessor {
 public:
  /// Multi-label and regression pass `values` instead of `labels`.
  explicit Assessor(std::span<const int> labels, std::span<const float> values = {});

  void add(Prediction&& prediction);
  Assessment finish(bool confusion_matrix) const;
  SetMetrics set_metrics() const;
  /// For classification, these have been through without_lists.
  std::span<const Prediction> predictions() const { return predictions_; }

 private:
  std::span<const int> labels_;
  std::span<const float> values_;
  std::vector<Prediction> predictions_;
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

/// Whether `these` are right more often than `those` by three standard errors (McNemar's test).
bool clearly_more_accurate(std::span<const Prediction> these, std::span<const Prediction> those,
                           std::span<const int> labels);

}  // namespace convlet
