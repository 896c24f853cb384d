#include "app/tasks/multi_label/metrics.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "app/tasks/multi_label/multi_label.h"

namespace convlet {
namespace {

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

double average_precision(std::span<const Cut> cuts) {
  double sum = 0, found = 0;
  for (const Cut& cut : cuts)
    sum += (cut.right - std::exchange(found, cut.right)) * cut.right / cut.taken;
  return ratio(sum, found);
}

}  // namespace

Assessment assess_multi_label(std::span<const Prediction> predictions,
                              std::span<const float> truth) {
  const std::size_t width = predictions[0].probabilities.size();
  Assessment result;
  std::vector<double> taken(width), right(width);
  for (std::size_t i = 0; i < predictions.size(); ++i) {
    for (const int c : predictions[i].labels) ++taken.at(c), right[c] += truth[i * width + c];
    for (std::size_t c = 0; c < width; ++c) {
      const float p = predictions[i].probabilities[c], label = truth[i * width + c];
      result.nll += log_loss(p, label) / truth.size();
      result.brier += std::pow(p - label, 2) / truth.size();
    }
  }

  MultiLabelMetrics& all = result.multi_label.emplace();
  double all_right = 0, all_counted = 0;
  for (std::size_t c = 0; c < width; ++c) {
    const std::vector<Cut> cuts = cuts_of(predictions, truth, c);
    const double positives = cuts.back().right;
    LabelMetrics label{{static_cast<std::size_t>(positives), ratio(right[c], taken[c]),
                        ratio(right[c], positives), ratio(2 * right[c], positives + taken[c])},
                       average_precision(cuts)};
    all.mean_average_precision += label.average_precision / width;
    all.f1_macro += label.f1 / width;
    all.labels.push_back(label);
    all_right += right[c];
    all_counted += positives + taken[c];
  }
  all.f1_micro = ratio(2 * all_right, all_counted);
  result.accuracy = 1 - (all_counted - 2 * all_right) / truth.size();
  result.headline = {{"mean_average_precision", "mAP", all.mean_average_precision},
                     {"f1_micro", "micro F1", all.f1_micro},
                     {"f1_macro", "macro F1", all.f1_macro},
                     {"nll", "NLL", result.nll}};
  return result;
}

std::vector<Cut> cuts_of(std::span<const Prediction> predictions, std::span<const float> truth,
                         std::size_t label) {
  const std::size_t width = truth.size() / predictions.size();
  std::vector<std::pair<double, float>> ranked;
  ranked.reserve(predictions.size());
  for (const Prediction& prediction : predictions)
    ranked.emplace_back(prediction.probabilities[label], truth[ranked.size() * width + label]);
  std::ranges::sort(ranked, std::greater{});

  std::vector<Cut> cuts;
  Cut cut;
  for (std::size_t i = 0; i < ranked.size(); ++i) {
    const bool is_last = i + 1 == ranked.size();
    const double next = is_last ? 0 : ranked[i + 1].first;
    cut = {(ranked[i].first + next) / 2, cut.taken + 1, cut.right + ranked[i].second};
    if (is_last || next < ranked[i].first) cuts.push_back(cut);
  }
  return cuts;
}

}  // namespace convlet
