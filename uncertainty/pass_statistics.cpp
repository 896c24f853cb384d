#include "uncertainty/pass_statistics.h"

#include <algorithm>
#include <cmath>

namespace convlet {
namespace {

double entropy(std::span<const float> probabilities) {
  double sum = 0;
  for (const float p : probabilities)
    if (p > 0) sum -= double{p} * std::log(p);
  return sum;
}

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

Prediction PassStatistics::summary() const {
  Prediction result;
  result.probabilities.reserve(classes_.size());
  for (const ClassSums& sums : classes_)
    result.probabilities.push_back(static_cast<float>(sums.probability / passes_));
  result.class_index = most_probable(result.probabilities);
  result.confidence = result.probabilities[result.class_index];

  const ClassSums& chosen = classes_[result.class_index];
  const double mean = chosen.probability / passes_;
  result.standard_deviation = std::sqrt(std::max(0.0, chosen.square / passes_ - mean * mean));
  result.entropy = entropy(result.probabilities);
  result.mutual_information = std::max(0.0, result.entropy - entropy_sum_ / passes_);
  const double most_votes = std::ranges::max(classes_, {}, &ClassSums::votes).votes;
  result.variation_ratio = 1 - most_votes / passes_;
  return result;
}

}  // namespace convlet
