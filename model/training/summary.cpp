#include "model/training/summary.h"

#include <cmath>

namespace convlet {
namespace {

NextStep next_step(const TrainSummary& summary, const ModelState& model,
                   const TrainOptions& options) {
  const bool from_scratch = model.origin.empty();
  if (summary.high - summary.low > 0.15 && summary.images < 100 && options.folds == 0)
    return NextStep::folds;
  if (model.is_table()) return NextStep::report;
  if (from_scratch && summary.overfits && options.augmentation == Augmentation{})
    return NextStep::augment;
  if (from_scratch && !summary.overfits && summary.training_accuracy < 0.9)
    return NextStep::more_epochs;
  return summary.high < 0.93 && !from_scratch ? NextStep::audit : NextStep::report;
}

}  // namespace

TrainSummary summary_of(const ClassTally& tally, Split split, const TrainResult& result,
                        const ModelState& model, const TrainOptions& options) {
  TrainSummary summary{split};
  double right = 0;
  double lowest_recall = 2;
  for (std::size_t c = 0; 2 * c < tally.counts.size(); ++c) {
    const double images = tally.counts[2 * c];
    const double found = tally.counts[2 * c + 1];
    summary.images += std::llround(images);
    right += found;
    if (images == 0 || found / images >= lowest_recall) continue;
    lowest_recall = found / images;
    summary.weakest_class = static_cast<int>(c);
    summary.weakest_images = std::llround(images);
    summary.weakest_right = std::llround(found);
  }
  constexpr double z = 1.959964;
  const auto n = static_cast<double>(summary.images);
  summary.accuracy = right / n;
  const double middle = (right + z * z / 2) / (n + z * z);
  const double reach = z / (n + z * z) * std::sqrt(right * (n - right) / n + z * z / 4);
  summary.low = std::max(middle - reach, 0.0);
  summary.high = std::min(middle + reach, 1.0);
  summary.training_accuracy = result.epochs.at(std::max(result.kept_epoch, 1) - 1).accuracy;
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
