#include "model/training/intervals.h"

#include "model/inference/sampler.h"
#include "model/inference/splits.h"
#include "model/inference/target_calibration.h"
#include "model/training/recipe.h"
#include "runtime/graph/random.h"

namespace convlet {

PredictOptions for_testing(const TrainOptions& options, Split split) {
  return {.batch_size = options.batch_size,
          .device = options.device,
          .split = split,
          .should_stop = options.should_stop};
}

void fit_intervals(ModelState& model, const Dataset::Impl& data, const TrainOptions& options) {
  constexpr int passes = 32, most_samples = 1000;
  if (model.kind() != ObjectiveKind::regression || options.epochs == 0) return;
  Selection held = choose_split(data.splits, options).validation;
  if (held.size() < fewest_to_fit_noise) return;
  RandomStream(0, RandomStream::Purpose::hold_out, 1).shuffle(held.indices);
  held.indices.resize(std::min(held.size(), most_samples));
  const Answers answers = answers_for(model, data, held);

  PredictOptions predicting = for_testing(options, Split::validation);
  predicting.should_stop = {};  // the model is not saved yet
  Sampler sampler({&model}, predicting);
  const auto widths_with = [&](int mc_samples) {
    return fit_widths(sampler.run(Feed::of(held), mc_samples).predictions, answers.values, 0.9);
  };
  if (!model.members.empty()) model.interval_widths[0] = widths_with(0);
  if (sampler.has_dropout()) model.interval_widths[1] = widths_with(passes);
}

}  // namespace convlet
