#include "app/tasks/classification/metrics.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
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

}  // namespace

RiskCoverage rank_by_confidence(std::span<const Prediction> predictions,
                                std::span<const int> labels) {
  std::vector<double> errors(predictions.size());
  for (std::size_t i = 0; i < errors.size(); ++i)
    errors[i] = predictions[i].class_index == labels[i] ? 0 : 1;
  return {predictions, Measure::confidence, errors};
}

ClassAssessor::ClassAssessor(const Answers& answers, const AssessOptions& options)
    : labels_(answers.labels), applied_(options.applied), positive_(options.positive_class) {
  predictions_.reserve(labels_.size());
  rows_.reserve(labels_.size());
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
  const std::vector<float>& p = prediction.probabilities;
  const int label = labels_[rows_.size()];
  classes_ = p.size();
  if (rows_.empty() && can_rank(labels_.size(), classes_))
    scores_.assign(classes_, std::vector<float>(labels_.size()));
  for (std::size_t c = 0; c < scores_.size(); ++c) scores_[c][rows_.size()] = p[c];
  rows_.push_back(
      {.nll = -log_probability(p[label]),
       .brier = brier_score(p, label),
       .confidence = prediction.confidence,
       // A bin holds its upper edge.
       .bin =
           std::max(static_cast<int>(std::ceil(prediction.confidence * reliability_bins)) - 1, 0),
       .set_size = static_cast<int>(prediction.prediction_set.size()),
       .is_right = prediction.class_index == label,
       .is_covered = std::ranges::count(prediction.prediction_set, label) > 0,
       .is_positive = label == positive_});
  predictions_.push_back(without_lists(std::move(prediction)));
}

std::vector<ReliabilityBin> ClassAssessor::reliability(SampleWeights weights) const {
  std::vector<ReliabilityBin> bins(reliability_bins);
  for (auto weight = weights.begin(); const Row& row : rows_) {
    ReliabilityBin& bin = bins[row.bin];
    bin.images += *weight;
    bin.confidence += *weight * row.confidence;
    bin.accuracy += *weight++ * int{row.is_right};
  }
  for (ReliabilityBin& bin : bins)
    bin = {bin.images, share(bin.confidence, bin.images), share(bin.accuracy, bin.images)};
  return bins;
}

std::vector<Statistic> ClassAssessor::headline(SampleWeights weights) const {
  double nll = 0, brier = 0;
  std::int64_t all = 0, right = 0, covered = 0, set_sizes = 0, positives = 0, found = 0;
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    const Row& row = rows_[i];
    const std::int64_t weight = weights[i];
    all += weight;
    nll += weight * row.nll;
    brier += weight * row.brier;
    right += weight * int{row.is_right};
    covered += weight * int{row.is_covered};
    set_sizes += weight * row.set_size;
    positives += weight * int{row.is_positive};
    found += weight * int{row.is_positive && row.is_right};
  }
  double ece = 0;
  for (const ReliabilityBin& bin : reliability(weights))
    ece += share(bin.images, all) * std::abs(bin.accuracy - bin.confidence);
  std::vector<Ranking::Areas> areas;
  for (int c = 0; c < std::ssize(rankings_); ++c)
    if (classes_ > 2 || c == positive_) areas.push_back(rankings_[c].areas(weights, all));

  std::vector list{Statistic::share("accuracy", "accuracy", right, all),
                   Statistic::loss("nll", "NLL", nll / all),
                   Statistic::loss("brier", "Brier", brier / all),
                   Statistic::loss("ece", "ECE", ece),
                   Statistic::loss("aurc", "AURC", by_confidence_.area(weights))};
  const auto add = [&](const std::vector<Statistic>& more) {
    list.insert(list.end(), more.begin(), more.end());
  };
  add(mean_areas(areas));
  if (applied_ == nullptr) return list;
  add({Statistic::share("coverage", "coverage", covered, all, Statistic::Better::neither),
       {{"mean_set_size", "set size", share(set_sizes, all)}, Statistic::Better::neither, 1}});
  if (applied_->operating_point)
    add({Statistic::share("sensitivity", "sensitivity", found, positives),
         Statistic::share("specificity", "specificity", right - found, all - positives)});
  if (const auto& rule = applied_->referral)
    add(by_confidence_.under(rule->max_uncertainty, weights, true));
  return list;
}

std::vector<ClassMetrics> ClassAssessor::class_metrics(std::span<const ConfusionCell> cells) const {
  const std::size_t images = rows_.size();
  std::vector<std::size_t> labelled(classes_), predicted(classes_), right(classes_),
      covered(classes_);
  for (const ConfusionCell& cell : cells) {
    labelled[cell.label] += cell.images;
    predicted[cell.predicted] += cell.images;
    if (cell.label == cell.predicted) right[cell.label] = cell.images;
  }
  for (std::size_t i = 0; i < images; ++i) covered[labels_[i]] += rows_[i].is_covered ? 1 : 0;

  const std::vector ones(images, 1);
  std::vector<ClassMetrics> metrics;
  for (std::size_t c = 0; c < classes_; ++c) {
    ClassMetrics& one =
        metrics.emplace_back(metrics_from_counts(images, labelled[c], predicted[c], right[c]));
    if (applied_ != nullptr && labelled[c] > 0) one.coverage = share(covered[c], labelled[c]);
    if (rankings_.empty()) continue;
    const Ranking::Areas areas = rankings_[c].areas(ones, images);
    one.roc_auc = areas.roc_auc;
    one.average_precision = areas.average_precision;
  }
  return metrics;
}

Assessment ClassAssessor::finish() {
  by_confidence_ = rank_by_confidence(predictions_, labels_);
  for (int c = 0; c < std::ssize(scores_); ++c)
    rankings_.emplace_back(std::exchange(scores_[c], std::vector<float>()),
                           [&](int i) { return labels_[i] == c; });

  Assessment result = with_headline();
  result.accuracy = result.value_of("accuracy");
  result.nll = result.value_of("nll");
  result.brier = result.value_of("brier");
  result.ece = result.value_of("ece");
  result.aurc = result.value_of("aurc");
  if (applied_ != nullptr)
    result.sets = {result.value_of("coverage"), result.value_of("mean_set_size")};

  std::map<std::pair<int, int>, std::size_t> counts;
  for (std::size_t i = 0; i < rows_.size(); ++i)
    ++counts[{labels_[i], predictions_[i].class_index}];
  for (const auto& [cell, count] : counts)
    result.confusion_cells.push_back({cell.first, cell.second, count});
  result.classes = class_metrics(result.confusion_cells);
  result.reliability = reliability(std::vector(rows_.size(), 1));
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

Assessment assess(std::span<const Prediction> predictions, std::span<const int> labels) {
  check_labels(predictions, labels);
  Assessment result = classification_task().assess(predictions, {{labels.begin(), labels.end()}});
  fill_confusion_matrix(result);
  return result;
}

}  // namespace convlet
