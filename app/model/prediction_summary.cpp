#include "app/model/prediction_summary.h"

#include <algorithm>
#include <cmath>

#include "app/tasks/inference.h"

namespace convlet {
namespace {

std::array<double, 2> signals_of(const TaskInference& task, const Prediction& prediction) {
  return {uncertainty(prediction, task.measures(1)[0]), task.answer_as_number(prediction)};
}

PredictionSummary::Distribution distribution_of(std::vector<double> values) {
  constexpr std::size_t quantiles = 50;
  std::ranges::sort(values);
  PredictionSummary::Distribution found;
  for (std::size_t i = 0; i <= quantiles; ++i) {
    const double edge = values[i * (values.size() - 1) / quantiles];
    if (!found.edges.empty() && edge == found.edges.back()) continue;
    found.edges.push_back(edge);
    found.shares.push_back(1.0 * (std::ranges::upper_bound(values, edge) - values.begin()) /
                           values.size());
  }
  return found;
}

}  // namespace

PredictionSummary PredictionSummary::of(const TaskInference& task,
                                        std::span<const Prediction> predictions,
                                        const ClusterSizes& clusters) {
  std::array<std::vector<double>, 2> values;
  for (const Prediction& prediction : predictions)
    for (std::size_t s = 0; const double signal : signals_of(task, prediction))
      values.at(s++).push_back(signal);
  return {{distribution_of(std::move(values[0])), distribution_of(std::move(values[1]))},
          static_cast<int>(predictions.size()),
          clusters.count,
          clusters.effective_count};
}

bool PredictionSummary::is_valid() const {
  return samples >= clusters && clusters > 0 && effective_count > 0 &&
         std::ranges::all_of(distributions, [](const Distribution& one) {
           return one.edges.size() == one.shares.size() && std::ranges::is_sorted(one.edges);
         });
}

ShiftCheck::ShiftCheck(const TaskInference& task, const PredictionSummary& summary)
    : task_(task), summary_(summary) {
  for (std::size_t s = 0; s < counts_.size(); ++s)
    counts_.at(s).resize(summary.distributions.at(s).edges.size() + 1);
}

void ShiftCheck::add(const Prediction& prediction) {
  for (std::size_t s = 0; const double signal : signals_of(task_, prediction)) {
    const std::vector<double>& edges = summary_.distributions.at(s).edges;
    ++counts_.at(s++)[std::ranges::lower_bound(edges, signal) - edges.begin()];
  }
  ++count_;
}

std::string ShiftCheck::finding() const {
  // The largest gaps between the two distribution functions, in each direction.
  const auto gaps = [&](std::size_t s) {
    double lower = 0, higher = 0, below = 0;
    for (auto count = counts_.at(s).begin();
         const double share : summary_.distributions.at(s).shares) {
      below += 1.0 * *count++ / count_;
      lower = std::max(lower, below - share);
      higher = std::max(higher, share - below);
    }
    return std::pair(lower, higher);
  };
  // The batch is assumed to come in groups as large as those of the calibration.
  const double batch = count_ * summary_.effective_count / summary_.samples;
  constexpr double critical_value = 1.95;  // for a p-value of 0.001
  const double chance = critical_value * std::sqrt(1 / summary_.effective_count + 1 / batch);
  // A large batch shows even a harmless difference. A model is also surer of its training samples.
  constexpr double least_gap = 0.1, least_gap_if_surer = 0.4;

  const auto [surer, less_sure] = gaps(0);
  const auto [lower_answers, higher_answers] = gaps(1);
  if (less_sure > std::max(chance, least_gap)) return "the model is less sure of them";
  if (std::max(lower_answers, higher_answers) > std::max(chance, least_gap))
    return "the model's answers are distributed differently";
  return surer > std::max(chance, least_gap_if_surer) ? "the model is far surer of them" : "";
}

}  // namespace convlet
