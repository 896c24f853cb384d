#include "app/tasks/ranking.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace convlet {

Ranking::Ranking(std::span<const float> scores, const std::function<bool(int)>& is_positive) {
  std::vector<std::tuple<float, bool, int>> samples;
  float lowest_positive = INFINITY, highest_dropped = 0;
  for (int i = 0; i < std::ssize(scores); ++i)
    if (is_positive(i)) lowest_positive = std::min(lowest_positive, scores[i]);
  for (int i = 0; i < std::ssize(scores); ++i)
    if (scores[i] >= lowest_positive)
      samples.emplace_back(scores[i], is_positive(i), i);
    else
      highest_dropped = std::max(highest_dropped, scores[i]);
  std::ranges::sort(samples, std::greater{});

  const int count = static_cast<int>(samples.size());
  order_.reserve(count);
  for (int first = 0, end = 0; first < count; first = end) {
    const float score = std::get<float>(samples[first]);
    int positives = 0;
    for (; end < count && std::get<float>(samples[end]) == score; ++end) {
      order_.push_back(std::get<int>(samples[end]));
      positives += std::get<bool>(samples[end]) ? 1 : 0;
    }
    const double next = end < count ? std::get<float>(samples[end]) : highest_dropped;
    if (positives > 0) ties_.push_back({first, first + positives, end, (score + next) / 2});
  }
}

std::vector<Ranking::Cut> Ranking::cuts() const {
  std::vector<Cut> cuts;
  for (double found = 0; const Tie& tie : ties_) {
    const double above = tie.first - found;
    found += tie.first_negative - tie.first;
    cuts.push_back({tie.threshold, found, tie.end - found, above});
  }
  return cuts;
}

Ranking::Areas Ranking::areas(SampleWeights weights, double total) const {
  int next = 0;
  const auto weight_until = [&](int end) {
    int sum = 0;
    for (; next < end; ++next) sum += weights[order_[next]];
    return sum;
  };
  double positives = 0, negatives = 0, wrong_pairs = 0, precisions = 0;
  for (const Tie& tie : ties_) {
    negatives += weight_until(tie.first);
    const double found = weight_until(tie.first_negative), tied = weight_until(tie.end);
    wrong_pairs += found * (negatives + tied / 2);
    positives += found;
    negatives += tied;
    precisions += found * positives / std::max(positives + negatives, 1.0);
  }
  const double pairs = positives * (total - positives);
  return {positives, total - positives, pairs > 0 ? 1 - wrong_pairs / pairs : NAN,
          positives > 0 ? precisions / positives : NAN};
}

std::vector<Statistic> mean_areas(std::span<const Ranking::Areas> each) {
  double roc_auc = 0, average_precision = 0, count = 0, trials = 0;
  for (const Ranking::Areas& one : each) {
    if (std::isnan(one.roc_auc)) continue;
    roc_auc += one.roc_auc;
    average_precision += one.average_precision;
    trials += std::min(one.positives, one.negatives);
    ++count;
  }
  if (count == 0) count = NAN;
  return {Statistic::score("roc_auc", "ROC AUC", roc_auc / count, trials),
          Statistic::score("average_precision", "average precision", average_precision / count,
                           trials)};
}

}  // namespace convlet
