#include "model/pass_statistics.h"

#include <algorithm>

namespace convlet {
namespace {

int most_probable(std::span<const float> probabilities) {
  return static_cast<int>(std::ranges::max_element(probabilities) - probabilities.begin());
}

}  // namespace

void PassStatistics::add(std::span<const float> probabilities) {
  for (std::size_t c = 0; c < classes_.size(); ++c) {
    const double p = probabilities[c];
    classes_[c].probability += p;
    classes_[c].square += p * p;
  }
  ++classes_[most_probable(probabilities)].votes;
  entropy_sum_ += entropy(probabilities);
  ++passes_;
}

void PassStatistics::add_tally(std::span<const float> tally) {
  const double passes = tally[0];
  for (std::size_t c = 0; c < classes_.size(); ++c) {
    const auto of_class = tally.subspan(2 + 3 * c);
    classes_[c].probability += passes * of_class[0];
    classes_[c].square += of_class[1] + passes * of_class[0] * of_class[0];
    classes_[c].votes += static_cast<int>(of_class[2]);
  }
  entropy_sum_ += passes * tally[1];
  passes_ += static_cast<int>(passes);
}

ClassUncertainty PassStatistics::summary() const {
  std::vector<double> mean(classes_.size());
  for (std::size_t c = 0; c < mean.size(); ++c) mean[c] = classes_[c].probability / passes_;

  ClassUncertainty result;
  result.probabilities.assign(mean.begin(), mean.end());
  result.class_index = most_probable(result.probabilities);
  result.confidence = result.probabilities[result.class_index];
  result.entropy = entropy(mean);
  if (passes_ == 1) return result;

  const double variance =
      classes_[result.class_index].square / passes_ - std::pow(mean[result.class_index], 2);
  result.standard_deviation = std::sqrt(std::max(0.0, variance));
  result.mutual_information = std::max(0.0, result.entropy - entropy_sum_ / passes_);
  const double most_votes = std::ranges::max(classes_, {}, &ClassSums::votes).votes;
  result.variation_ratio = 1 - most_votes / passes_;
  return result;
}

}  // namespace convlet
