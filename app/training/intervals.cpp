#include "app/training/intervals.h"

#include "app/analysis/sampler.h"
#include "app/analysis/splits.h"
#include "app/analysis/target_calibration.h"
#include "app/training/measure.h"
#include "runtime/graph/random.h"

namespace convlet {

void fit_noise_into(Fitted& fitted, std::span<const Prediction> predictions,
                    std::span<const float> truth, double clusters) {
  fitted.noise_fits = fit_noise(predictions, truth);
  fitted.interval_widths.fill(
      std::vector(fitted.noise_fits.size(), width_for_noise_from(clusters)));
}

void fit_intervals(ModelState& model, const Partition& partition, const TrainOptions& options) {
  constexpr int passes = 32, most_samples = 1000;
  Selection held = partition.unseen_validation;
  if (model.kind() != ObjectiveKind::regression || options.epochs == 0 ||
      ClusterSizes(held).effective_count < fewest_to_fit_noise)
    return;
  RandomStream(0, RandomStream::Purpose::hold_out, 1).shuffle(held.indices);
  held.indices.resize(std::min(held.size(), most_samples));
  const Answers answers = answers_for(model, *partition.data, held);

  PredictOptions predicting = for_testing(options, 0);
  predicting.should_stop = {};  // the model is not saved yet
  Sampler sampler({&model}, predicting);
  const auto widths_with = [&](int mc_samples) {
    return fit_widths(sampler.run(held.feed(), mc_samples).predictions, answers.values,
                      default_coverage, ClusterSizes(held).mean_size);
  };
  if (!model.members.empty()) model.fitted.interval_widths[0] = widths_with(0);
  if (sampler.has_dropout()) model.fitted.interval_widths[1] = widths_with(passes);
}

}  // namespace convlet
