// The metrics of multi-label classification, as scikit-learn defines them.
#pragma once

#include <span>
#include <vector>

#include "app/tasks/assessor.h"
#include "app/tasks/ranking.h"

namespace convlet {

/// `truth` has a row of 0s and 1s for each prediction.
Ranking rank_label(std::span<const Prediction> predictions, std::span<const float> truth,
                   std::size_t label);

class LabelAssessor final : public Assessor {
 public:
  LabelAssessor(const Answers& answers, const AssessOptions& /*options*/)
      : truth_(answers.values) {}

  Assessment finish() override;
  std::vector<Statistic> headline(SampleWeights weights) const override;

 private:
  struct Label {
    Ranking ranking;
    std::vector<int> predicted{};  // the samples that were given it
    std::vector<int> right{};      // those of them that have it
  };

  std::vector<ClassMetrics> label_metrics(SampleWeights weights) const;

  std::span<const float> truth_;
  std::vector<Label> labels_;
  std::vector<double> losses_;  // of each sample, averaged over the labels
};

}  // namespace convlet
