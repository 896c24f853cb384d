#include "app/analysis/outcomes.h"

#include <fmt/ranges.h>

#include <numeric>

#include "app/datasets/split.h"
#include "app/tasks/distributions.h"
#include "app/tasks/registry.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {

Outcomes Outcomes::at(const std::vector<int>& positions) const {
  Outcomes part;
  if (!predictions.empty()) part.answers = answers.at(positions, predictions.size());
  for (const int position : positions) {
    if (!right.empty()) part.right.push_back(right[position]);
    if (!predictions.empty()) part.predictions.push_back(predictions[position]);
  }
  return part;
}

std::pair<double, double> accuracy_interval(double accuracy, const Selection& samples,
                                            double variance_factor) {
  return wilson_interval(accuracy, ClusterSizes(samples).effective_count / variance_factor);
}

std::optional<Leakage> leakage_in(const Dataset::Impl& data, Split split, const Selection& samples,
                                  const Selection& unseen, const Outcomes& outcomes) {
  if (unseen.size() == samples.size()) return std::nullopt;
  Leakage found{split, samples.indices.size() - unseen.indices.size(), {}, unseen.indices.size()};
  constexpr std::size_t most_examples = 3;
  for (const int index : samples.indices)
    if (found.examples.size() < most_examples && !std::ranges::binary_search(unseen.indices, index))
      found.examples.push_back(data.sample_name(split, index));
  if (unseen.size() == 0) return found;

  const Outcomes rest = outcomes.at(samples.positions_of(unseen));
  if (const Task& task = task_of(data.objective); !task.format.is_class_index) {
    found.metrics = task.assess(rest.predictions, rest.answers).headline;
    return found;
  }
  const double accuracy =
      std::accumulate(rest.right.begin(), rest.right.end(), 0.0) / unseen.size();
  found.metrics = {{"accuracy", "accuracy", accuracy, true}};
  found.interval = accuracy_interval(accuracy, unseen);
  return found;
}

std::string leakage_warning(const Dataset::Impl& data, const Leakage& leakage) {
  std::string metrics = format_metrics(leakage.metrics);
  if (const auto& interval = leakage.interval)
    metrics += fmt::format(" (95% interval: {:.1f} to {:.1f}%)", 100 * interval->first,
                           100 * interval->second);
  return fmt::format(
      "data leakage: {} of the {} {}{}, such as {}, are duplicates of training {} or share a group "
      "with them; {}",
      leakage.shared, leakage.shared + leakage.images,
      leakage.split == Split::train ? "" : name_of(leakage.split) + std::string(" "),
      data.samples_are(), printable(fmt::format("{}", fmt::join(leakage.examples, ", ")), 500),
      data.samples_are(),
      metrics.empty() ? "these metrics do not hold for new data, so split it by group"
                      : fmt::format("without them, the other {} have {}", leakage.images, metrics));
}

}  // namespace convlet
