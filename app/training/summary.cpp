#include "app/training/summary.h"

#include <map>
#include <numeric>

#include "app/analysis/outcomes.h"

namespace convlet {
namespace {

NextStep next_step(const TrainSummary& summary, const ModelState& model,
                   const TrainOptions& options) {
  const bool from_scratch = model.origin.empty();
  if (summary.high - summary.low > 0.15 && summary.groups < 100 && options.folds == 0 &&
      options.early_stopping == 0)
    return NextStep::folds;
  // A report needs samples that the model was not trained on.
  const NextStep otherwise = summary.out_of_fold ? NextStep::calibrate : NextStep::report;
  if (model.is_table()) return otherwise;
  if (from_scratch && summary.overfits && !options.augments()) return NextStep::augment;
  if (from_scratch && !summary.overfits && summary.training_accuracy < 0.9)
    return NextStep::more_epochs;
  return summary.high < 0.93 && !from_scratch ? NextStep::audit : otherwise;
}

}  // namespace

TrainSummary summary_of(const Selection& samples, std::span<const float> right, Split split,
                        const TrainResult& result, const ModelState& model,
                        const TrainOptions& options) {
  TrainSummary summary{split, right.size(),
                       std::accumulate(right.begin(), right.end(), 0.0) / right.size()};
  summary.out_of_fold = split == Split::train;
  summary.groups = ClusterSizes(samples).count;
  // Folds share training samples, so their errors are correlated (Nadeau and Bengio, 2003).
  const double variance_factor =
      summary.out_of_fold ? 1 + options.folds / (options.folds - 1.0) : 1;
  std::tie(summary.low, summary.high) =
      accuracy_interval(summary.accuracy, samples, variance_factor);

  std::map<int, std::pair<std::size_t, std::size_t>> classes;  // the images, and the right ones
  for (int i = 0; i < samples.size(); ++i) {
    auto& [images, found] = classes[samples.label(i)];
    ++images, found += right[i] > 0 ? 1 : 0;
  }
  const auto weakest = std::ranges::min_element(
      classes, {}, [](const auto& one) { return 1.0 * one.second.second / one.second.first; });
  summary.weakest_class = weakest->first;
  std::tie(summary.weakest_images, summary.weakest_right) = weakest->second;
  summary.training_accuracy = result.epochs.at(std::max(result.kept_epoch, 1) - 1).score;
  summary.overfits = summary.training_accuracy > summary.high + 0.05;
  summary.next = next_step(summary, model, options);
  return summary;
}

FeatureSummary summary_of_features(
    const ModelState& model, const TrainingSplit& samples,
    const std::function<void(const Selection&, const RowVisitor&)>& read) {
  FeatureSummary summary =
      FeatureSummary::for_model(model.feature_count(), model.parameter_count());
  read(samples.training, [&](std::span<const float> features) { summary.add(features); });
  std::vector<double> distances;
  read(samples.validation,
       [&](std::span<const float> features) { distances.push_back(summary.distance(features)); });
  summary.set_limit(std::move(distances));
  return summary;
}

}  // namespace convlet
