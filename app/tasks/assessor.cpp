#include "app/tasks/assessor.h"

#include <algorithm>
#include <cmath>
#include <iterator>

namespace convlet {

Answers Answers::at(std::span<const int> positions, std::size_t samples) const {
  Answers part;
  for (const int position : positions) {
    if (!labels.empty()) part.labels.push_back(labels[position]);
    std::ranges::copy(row(position, values.size() / samples), std::back_inserter(part.values));
  }
  return part;
}

Assessment Assessor::with_headline() const {
  Assessment result;
  for (const Statistic& one : headline(std::vector(predictions_.size(), 1)))
    result.headline.push_back(one.metric);
  return result;
}

ClassMetrics metrics_from_counts(std::size_t samples, std::size_t labelled, std::size_t predicted,
                                 std::size_t right) {
  const auto ratio = [](double part, double whole) { return whole > 0 ? part / whole : 0; };
  return {
      .images = labelled,
      .precision = ratio(right, predicted),
      .recall = ratio(right, labelled),
      .f1 = ratio(2 * right, labelled + predicted),
      .specificity = labelled < samples ? 1 - ratio(predicted - right, samples - labelled) : NAN};
}

void fill_confusion_matrix(Assessment& assessment) {
  const std::size_t classes = assessment.classes.size();
  assessment.confusion.assign(classes, std::vector<std::size_t>(classes));
  for (const auto& [label, predicted, images] : assessment.confusion_cells)
    assessment.confusion[label][predicted] = images;
}

}  // namespace convlet
