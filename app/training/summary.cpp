#include "app/training/summary.h"

namespace convlet {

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
