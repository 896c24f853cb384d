#include "app/tasks/classification/metrics.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "app/tasks/classification/classification.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

constexpr int reliability_bins = 15;

double share(double part, std::size_t whole) { return whole > 0 ? part / whole : 0; }

void check_labels(std::span<const Prediction> predictions, std::span<const int> labels) {
  if (predictions.empty() || predictions.size() != labels.size())
    fail("there are {} predictions and {} labels; give a label for each, and at least one",
         predictions.size(), labels.size());
  const auto classes = std::ssize(predictions[0].probabilities);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const Prediction& prediction = predictions[i];
    if (labels[i] < 0 || labels[i] >= classes)
      fail("image {} has the label {}; labels run from 0 to {}", i, labels[i], classes - 1);
    if (std::ssize(prediction.probabilities) != classes || prediction.class_index < 0 ||
        prediction.class_index >= classes ||
        !(prediction.confidence >= 0 && prediction.confidence <= 1))
      fail("prediction {} is not one of {} classes; give what a single model predicted", i,
           classes);
  }
}

double brier_score(std::span<const float> probabilities, int label) {
  double sum = 0;
  for (int c = 0; c < std::ssize(probabilities); ++c)
    sum += std::pow(probabilities[c] - (c == label ? 1.0 : 0.0), 2);
  return sum;
}

std::vector<ReliabilityBin> reliability(std::span<const Prediction> predictions,
                                        std::span<const int> labels) {
  std::vector<ReliabilityBin> bins(reliability_bins);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const double confidence = predictions[i].confidence;
    // A bin holds its upper edge.
    ReliabilityBin& bin =
        bins[std::max(static_cast<int>(std::ceil(confidence * reliability_bins)) - 1, 0)];
    ++bin.images;
    bin.confidence += confidence;
    bin.accuracy += predictions[i].class_index == labels[i] ? 1 : 0;
  }
  for (ReliabilityBin& bin : bins)
    bin = {bin.images, share(bin.confidence, bin.images), share(bin.accuracy, bin.images)};
  return bins;
}

std::vector<ClassMetrics> class_metrics(std::span<const ConfusionCell> cells, std::size_t classes) {
  std::vector<std::size_t> labelled(classes), predicted(classes), right(classes);
  for (const ConfusionCell& cell : cells) {
    labelled[cell.label] += cell.images;
    predicted[cell.predicted] += cell.images;
    if (cell.label == cell.predicted) right[cell.label] = cell.images;
  }
  std::vector<ClassMetrics> metrics(classes);
  for (std::size_t c = 0; c < classes; ++c)
    metrics[c] = {labelled[c], share(right[c], predicted[c]), share(right[c], labelled[c]),
                  share(2 * right[c], labelled[c] + predicted[c])};
  return metrics;
}

}  // namespace

std::vector<double> risk_by_coverage(std::span<const Prediction> predictions,
                                     std::span<const int> labels) {
  std::vector<std::size_t> order = most_uncertain(predictions, Measure::confidence);
  std::ranges::reverse(order);
  std::vector<double> risks;
  double errors = 0;
  for (auto first = order.begin(); first != order.end();) {
    // Equally confident images share their errors, so that their order does not matter.
    const auto end = std::find_if(first + 1, order.end(), [&](std::size_t i) {
      return predictions[i].confidence != predictions[*first].confidence;
    });
    const auto wrong = [&](std::size_t i) { return predictions[i].class_index != labels[i]; };
    const double error_each = share(std::count_if(first, end, wrong), end - first);
    for (; first != end; ++first) {
      errors += error_each;
      risks.push_back(errors / (risks.size() + 1));
    }
  }
  return risks;
}

bool ClassAssessor::clearly_beats(const Assessor& other) const {
  int gained = 0;
  int lost = 0;
  for (std::size_t i = 0; i < labels_.size(); ++i) {
    const bool right = predictions_[i].class_index == labels_[i];
    if (right != (other.predictions()[i].class_index == labels_[i])) ++(right ? gained : lost);
  }
  return gained - lost > 3 * std::sqrt(gained + lost);
}

void ClassAssessor::add(Prediction&& prediction) {
  const int label = labels_[predictions_.size()];
  classes_ = prediction.probabilities.size();
  nll_ -= log_probability(prediction.probabilities[label]);
  brier_ += brier_score(prediction.probabilities, label);
  sets_.coverage += std::ranges::count(prediction.prediction_set, label);
  sets_.mean_size += prediction.prediction_set.size();
  predictions_.push_back(without_lists(std::move(prediction)));
}

Assessment ClassAssessor::finish(bool confusion_matrix, bool calibrated) const {
  const std::size_t images = labels_.size();
  std::map<std::pair<int, int>, std::size_t> counts;
  for (std::size_t i = 0; i < images; ++i) ++counts[{labels_[i], predictions_[i].class_index}];

  Assessment result;
  result.accuracy = 0;
  if (confusion_matrix) result.confusion.assign(classes_, std::vector<std::size_t>(classes_));
  for (const auto& [cell, count] : counts) {
    result.confusion_cells.push_back({cell.first, cell.second, count});
    if (confusion_matrix) result.confusion[cell.first][cell.second] = count;
    if (cell.first == cell.second) result.accuracy += count;
  }
  result.accuracy /= images;
  result.nll = nll_ / images;
  result.brier = brier_ / images;
  result.classes = class_metrics(result.confusion_cells, classes_);
  result.reliability = reliability(predictions_, labels_);
  for (const ReliabilityBin& bin : result.reliability)
    result.ece += share(bin.images, images) * std::abs(bin.accuracy - bin.confidence);
  for (const double risk : risk_by_coverage(predictions_, labels_)) result.aurc += risk / images;
  if (calibrated) result.sets = {share(sets_.coverage, images), share(sets_.mean_size, images)};
  result.headline = {{"accuracy", "accuracy", result.accuracy, true},
                     {"nll", "NLL", result.nll},
                     {"brier", "Brier", result.brier},
                     {"ece", "ECE", result.ece},
                     {"aurc", "AURC", result.aurc}};
  return result;
}

std::size_t confused(const Assessment& assessment, int label, int predicted) {
  const auto place = [](const ConfusionCell& cell) {
    return std::pair(cell.label, cell.predicted);
  };
  const std::vector<ConfusionCell>& cells = assessment.confusion_cells;
  const auto found = std::ranges::lower_bound(cells, std::pair(label, predicted), {}, place);
  return found != cells.end() && place(*found) == std::pair(label, predicted) ? found->images : 0;
}

Assessment assess(std::span<const Prediction> predictions, std::span<const int> labels,
                  bool confusion_matrix) {
  check_labels(predictions, labels);
  ClassAssessor assessor(labels);
  for (Prediction prediction : predictions) assessor.add(std::move(prediction));
  return assessor.finish(confusion_matrix, false);
}

Assessment assess(std::span<const Prediction> predictions, std::span<const int> labels) {
  return assess(predictions, labels, true);
}

}  // namespace convlet
