#include "app/training/augmentation_trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "app/datasets/split.h"
#include "app/samples/augment.h"
#include "app/samples/picture.h"
#include "app/tasks/running_moments.h"
#include "app/training/folds.h"
#include "app/training/scratch_network.h"
#include "runtime/engine/sharing.h"

namespace convlet {
namespace {

constexpr int most_trial_images = 4000;
constexpr int trial_folds = 4;  // of which one is held out

/// Whether there are at least five values, and their mean is over so many standard errors above 0.
bool is_positive_by(const RunningMoments& values, double standard_errors) {
  return values.count >= 5 &&
         values.mean > standard_errors * std::sqrt(values.variance() / (values.count - 1));
}

/// The trial's network, and the samples that it was not trained on.
class Judge {
 public:
  Judge(const JudgedFold& fold, Sampler& sampler, const Images& images, std::uint64_t seed)
      : fold_(fold), sampler_(sampler), images_(images), seed_(seed) {}

  bool has_learnt() const {
    RunningMoments all;
    for (std::size_t i = 0; i < fold_.images.size(); ++i) all.add(score(fold_.predictions, i));
    return is_positive_by(all, 3);
  }

  /// Whether the change significantly lowers the mean score by more than the fraction `tolerance`,
  /// or one class's mean score by more than half.
  bool is_harmed_by(const Augmentation& change, double tolerance) const {
    Images changed = images_.empty_like();
    changed.reserve(fold_.images.size());
    for (const int index : fold_.images) {
      Pixels pixels = images_[index];
      if (change.flip)
        warp(images_[index], images_.shape(), {.mirror = true}, pixels, images_.dtype());
      else
        augment(pixels, images_.shape(), change, seed_, 0, index, images_.dtype());
      changed.append(pixels);
    }
    const std::vector<Prediction> predictions = sampler_.run(Feed::of(changed), 0).predictions;
    RunningMoments all;
    std::map<int, RunningMoments> by_class;
    for (std::size_t i = 0; i < predictions.size(); ++i) {
      const double before = score(fold_.predictions, i), after = score(predictions, i);
      all.add((1 - tolerance) * before - after);
      by_class[fold_.answers.labels[i]].add(before / 2 - after);
    }
    return is_positive_by(all, 2) || std::ranges::any_of(by_class, [](const auto& one) {
             return is_positive_by(one.second, 4);
           });
  }

 private:
  /// p(label) − 1 / the number of classes
  double score(const std::vector<Prediction>& predictions, std::size_t i) const {
    const std::vector<float>& p = predictions[i].probabilities;
    return p[fold_.answers.labels[i]] - 1.0 / p.size();
  }

  const JudgedFold& fold_;
  Sampler& sampler_;
  const Images& images_;
  std::uint64_t seed_;
};

/// The trial sees a tenth as many images as the run, but from 3,000 to 12,000.
TrainOptions trial_options(const TrainOptions& run, int run_images, int trial_images) {
  TrainOptions trial{.chooses_recipe = true, .device = run.device, .should_stop = run.should_stop};
  const double budget = std::clamp(0.1 * run.epochs.value_or(1) * run_images, 3000.0, 12'000.0);
  trial.epochs =
      std::max(static_cast<int>(budget / trial_images * trial_folds / (trial_folds - 1)), 2);
  trial.batch_size = std::max(32, 8 * ranks_in(run.device.processes));
  trial.precise_batchnorm = true;
  trial.optimizer = Optimizer::muon;
  trial.schedule = Schedule::trapezoid;
  trial.class_weights = ClassWeights::balanced;
  trial.seed = run.seed;
  trial.folds = trial_folds;
  return trial;
}

}  // namespace

Augmentation augmentation_that_keeps_labels(const ModelState& model, const Partition& partition,
                                            Augmentation candidates, const TrainOptions& options) {
  const Dataset::Impl& data = *partition.data;
  const Selection& all = partition.training;
  const Selection samples =
      all.size() <= most_trial_images
          ? all
          : all.with(hold_out(all, 1.0 * most_trial_images / all.size(), options.seed)
                         .validation.indices);
  // Mirroring is the change that most often alters a class, so it needs evidence, except in photos.
  Augmentation kept = candidates;
  kept.flip = candidates.flip && ImageTraits(data).are_photos;
  if (candidates == Augmentation{} || samples.size() < 40 ||
      ClusterSizes(samples).count < trial_folds)
    return kept;

  ModelState narrow(ModelText(trial_network(data), "trial"), data.shape, model.targets,
                    model.kind());
  narrow.values = narrow.random_values(options.seed);
  narrow.normalization = model.normalization;
  const auto judge_changes = [&](const JudgedFold& fold, Sampler& sampler) {
    const Judge judge(fold, sampler, all.from->images, options.seed);
    if (!judge.has_learnt()) return;
    // A mirrored image is as natural as the original. The other changes also blur it or move it off
    // the centre, which costs this network something even if the label stays.
    const auto passes = [&](const Augmentation& change) {
      if (change == Augmentation{}) return false;
      if (!judge.is_harmed_by(change, change.flip ? 0.03 : 0.2)) return true;
      options.callbacks.note(fmt::format(
          "the augmentation {} is left out, since in a trial it made the classes harder to tell",
          change.to_string()));
      return false;
    };
    if (!passes({.shift = candidates.shift})) kept.shift = 0;
    if (!passes({.crop = candidates.crop})) kept.crop = 0;
    kept.flip = passes({.flip = candidates.flip});
    if (!passes({.rotate = candidates.rotate})) kept.rotate = 0;
  };
  cross_validate(narrow, data, Partition::training_only(data, samples),
                 trial_options(options, all.size(), samples.size()), 1, judge_changes);
  return kept;
}

}  // namespace convlet
