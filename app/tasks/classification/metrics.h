// The metrics of classification.
#pragma once

#include <span>
#include <vector>

#include "app/tasks/assessor.h"
#include "app/tasks/ranking.h"
#include "app/tasks/risk_coverage.h"

namespace convlet {

/// Keeps its predictions without their lists.
class ClassAssessor final : public Assessor {
 public:
  ClassAssessor(const Answers& answers, const AssessOptions& options);

  void add(Prediction&& prediction) override;
  Assessment finish() override;
  std::vector<Statistic> headline(SampleWeights weights) const override;
  /// McNemar's test, at three standard errors.
  bool clearly_beats(const Assessor& other) const override;

  /// One for each class, or none if there are too many.
  std::span<const Ranking> rankings() const { return rankings_; }

 private:
  struct Row {
    double nll, brier, confidence;
    int bin, set_size;
    bool is_right, is_covered, is_positive;
  };

  std::vector<ReliabilityBin> reliability(SampleWeights weights) const;
  std::vector<ClassMetrics> class_metrics(std::span<const ConfusionCell> cells) const;

  std::span<const int> labels_;
  const Calibration* applied_;
  int positive_;
  std::size_t classes_ = 0;
  std::vector<Row> rows_;
  std::vector<std::vector<float>> scores_;  // by class, until they are ranked
  std::vector<Ranking> rankings_;
  RiskCoverage by_confidence_;
};

/// One cell of the confusion matrix.
std::size_t confused(const Assessment& assessment, int label, int predicted);

/// The most confident first, with an error of 1 for a wrong class.
RiskCoverage rank_by_confidence(std::span<const Prediction> predictions,
                                std::span<const int> labels);

}  // namespace convlet
