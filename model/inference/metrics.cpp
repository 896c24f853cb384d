#include "model/inference/metrics.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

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

ClassMetrics class_metrics(const std::vector<std::vector<std::size_t>>& confusion, std::size_t c) {
  const std::size_t labelled = std::reduce(confusion[c].begin(), confusion[c].end());
  std::size_t predicted = 0;
  for (const auto& row : confusion) predicted += row[c];
  const double right = confusion[c][c];
  return {labelled, share(right, predicted), share(right, labelled),
          share(2 * right, labelled + predicted)};
}

std::vector<double> sorted_doubts(std::span<const Prediction> predictions, Measure measure) {
  std::vector<double> doubts(predictions.size());
  for (std::size_t i = 0; i < doubts.size(); ++i) doubts[i] = doubt(predictions[i], measure);
  std::ranges::sort(doubts);
  return doubts;
}

}  // namespace

double log_probability(float probability) {
  return std::log(double{std::max(probability, std::numeric_limits<float>::min())});
}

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

SetMetrics set_metrics(std::span<const Prediction> predictions, std::span<const int> labels) {
  double covered = 0;
  double size = 0;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    covered += std::ranges::count(predictions[i].prediction_set, labels[i]);
    size += predictions[i].prediction_set.size();
  }
  return {share(covered, labels.size()), share(size, labels.size())};
}

bool clearly_more_accurate(std::span<const Prediction> these, std::span<const Prediction> those,
                           std::span<const int> labels) {
  int gained = 0;
  int lost = 0;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const bool right = these[i].class_index == labels[i];
    if (right != (those[i].class_index == labels[i])) ++(right ? gained : lost);
  }
  return gained - lost > 3 * std::sqrt(gained + lost);
}

Assessment assess(std::span<const Prediction> predictions, std::span<const int> labels) {
  check_labels(predictions, labels);
  const std::size_t images = labels.size();
  const std::size_t classes = predictions[0].probabilities.size();
  Assessment result;
  result.confusion.assign(classes, std::vector<std::size_t>(classes));
  for (std::size_t i = 0; i < images; ++i) {
    const Prediction& prediction = predictions[i];
    result.accuracy += prediction.class_index == labels[i] ? 1 : 0;
    result.nll -= log_probability(prediction.probabilities[labels[i]]);
    result.brier += brier_score(prediction.probabilities, labels[i]);
    ++result.confusion[labels[i]][prediction.class_index];
  }
  for (double* sum : {&result.accuracy, &result.nll, &result.brier}) *sum /= images;

  result.reliability = reliability(predictions, labels);
  for (const ReliabilityBin& bin : result.reliability)
    result.ece += share(bin.images, images) * std::abs(bin.accuracy - bin.confidence);
  for (const double risk : risk_by_coverage(predictions, labels)) result.aurc += risk / images;
  for (std::size_t c = 0; c < classes; ++c)
    result.classes.push_back(class_metrics(result.confusion, c));
  return result;
}

Separation separation(std::span<const Prediction> familiar, std::span<const Prediction> unfamiliar,
                      Measure measure) {
  if (familiar.empty() || unfamiliar.empty())
    fail("there are {} familiar and {} unfamiliar images; give at least one of each",
         familiar.size(), unfamiliar.size());
  const std::vector<double> known = sorted_doubts(familiar, measure);
  const double limit = known[(95 * known.size() + 99) / 100 - 1];
  double wins = 0;
  double passed = 0;
  for (const Prediction& prediction : unfamiliar) {
    const double value = doubt(prediction, measure);
    const auto [first_tie, after_ties] = std::equal_range(known.begin(), known.end(), value);
    wins += (first_tie - known.begin()) + (after_ties - first_tie) / 2.0;
    passed += value <= limit ? 1 : 0;
  }
  return {share(wins / known.size(), unfamiliar.size()), share(passed, unfamiliar.size())};
}

}  // namespace convlet
