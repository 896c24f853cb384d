#include "app/tasks/multi_label/metrics.h"

#include <cmath>
#include <numeric>

#include "app/tasks/multi_label/multi_label.h"

namespace convlet {
namespace {

std::size_t weight_of(std::span<const int> samples, SampleWeights weights) {
  std::size_t sum = 0;
  for (const int sample : samples) sum += weights[sample];
  return sum;
}

}  // namespace

Ranking rank_label(std::span<const Prediction> predictions, std::span<const float> truth,
                   std::size_t label) {
  const std::size_t width = truth.size() / predictions.size();
  std::vector<float> scores;
  scores.reserve(predictions.size());
  for (const Prediction& prediction : predictions)
    scores.push_back(prediction.probabilities[label]);
  return {scores, [&](int i) { return truth[i * width + label] > 0.5F; }};
}

std::vector<ClassMetrics> LabelAssessor::label_metrics(SampleWeights weights) const {
  const std::size_t total = std::accumulate(weights.begin(), weights.end(), std::size_t{0});
  std::vector<ClassMetrics> metrics;
  for (const auto& [ranking, predicted, right] : labels_) {
    const Ranking::Areas areas = ranking.areas(weights, total);
    ClassMetrics& one = metrics.emplace_back(
        metrics_from_counts(total, static_cast<std::size_t>(areas.positives),
                            weight_of(predicted, weights), weight_of(right, weights)));
    one.roc_auc = areas.roc_auc;
    one.average_precision = areas.positives > 0 ? areas.average_precision : 0;
  }
  return metrics;
}

std::vector<Statistic> LabelAssessor::headline(SampleWeights weights) const {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  const auto width = static_cast<double>(labels_.size());
  double average_precision = 0, f1 = 0, right = 0, counted = 0;
  std::vector<Ranking::Areas> areas;
  for (auto label = labels_.begin(); const ClassMetrics& one : label_metrics(weights)) {
    average_precision += one.average_precision / width;
    f1 += one.f1 / width;
    right += weight_of(label->right, weights);
    counted += one.images + weight_of(label++->predicted, weights);
    areas.push_back({1.0 * one.images, total - one.images, one.roc_auc});
  }
  const double loss = std::inner_product(losses_.begin(), losses_.end(), weights.begin(), 0.0);
  return {
      Statistic::score("mean_average_precision", "mAP", average_precision, counted / 2),
      Statistic::score("f1_micro", "micro F1", counted > 0 ? 2 * right / counted : 0, counted / 2),
      Statistic::score("f1_macro", "macro F1", f1, counted / 2),
      Statistic::loss("nll", "NLL", loss / total), mean_areas(areas)[0]};
}

Assessment LabelAssessor::finish() {
  const std::size_t width = predictions_[0].probabilities.size();
  for (std::size_t c = 0; c < width; ++c) labels_.push_back({rank_label(predictions_, truth_, c)});
  double brier = 0;
  for (int i = 0; i < std::ssize(predictions_); ++i) {
    const std::span row = truth_.subspan(i * width, width);
    for (const int c : predictions_[i].labels) {
      labels_.at(c).predicted.push_back(i);
      if (row[c] > 0.5F) labels_[c].right.push_back(i);
    }
    double& loss = losses_.emplace_back();
    for (std::size_t c = 0; const float p : predictions_[i].probabilities) {
      loss += log_loss(p, row[c]) / width;
      brier += std::pow(p - row[c++], 2) / truth_.size();
    }
  }

  Assessment result = with_headline();
  result.nll = result.value_of("nll");
  result.brier = brier;
  const MultiLabelMetrics& all = result.multi_label.emplace(MultiLabelMetrics{
      result.value_of("mean_average_precision"), result.value_of("f1_micro"),
      result.value_of("f1_macro"), label_metrics(std::vector(predictions_.size(), 1))});
  double mistakes = 0;
  for (std::size_t c = 0; c < width; ++c)
    mistakes += all.labels[c].images + labels_[c].predicted.size() - 2 * labels_[c].right.size();
  result.accuracy = 1 - mistakes / truth_.size();
  return result;
}

}  // namespace convlet
