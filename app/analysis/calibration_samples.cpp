#include "app/analysis/calibration_samples.h"

#include "app/inference/sampler.h"
#include "app/tasks/inference.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

CalibrationSamples unseen_in(Split split, const Selection& asked, SampleHistory& history) {
  const Split source = source_of(asked, split, history.index.samples.data());
  CalibrationSamples found{split, source};
  found.samples = asked.where([&](int i) { return history.is_unseen(source, i); });
  found.samples.clusters = history.index.labelled(source).clusters;
  found.left_out = asked.size() - found.samples.size();
  return found;
}

/// The training split's unseen samples, or those with out-of-fold predictions if there are more.
CalibrationSamples from_training_split(const ModelState& model, SampleHistory& history) {
  const Selection all = history.index.labelled(Split::train);
  CalibrationSamples found = unseen_in(Split::train, all, history);
  const Selection judged = all.where([&](int i) {
    return history.place_in(model.fitted.out_of_fold.samples, Split::train, i).has_value();
  });
  if (judged.size() > found.samples.size()) return {Split::train, Split::train, true, judged};
  if (std::ranges::any_of(found.samples.indices,
                          [&](int i) { return history.was_held_out(Split::train, i); }))
    found.split = Split::validation;
  return found;
}

CalibrationSamples by_default(const ModelState& model, SampleHistory& history) {
  const Dataset::Impl& data = history.index.samples.data();
  CalibrationSamples found;
  if (data[Split::validation].images.count() > 0)
    found = unseen_in(Split::validation, Selection::all(data[Split::validation]), history);
  if (found.samples.size() > 0) return found;
  found = from_training_split(model, history);
  const bool is_as_training_left_it = found.split == Split::validation || found.out_of_fold;
  if (is_as_training_left_it ||
      (!data[Split::test].has_answers() && data[Split::train].images.count() > 0))
    return found;
  return unseen_in(Split::test, Selection::all(data[Split::test]), history);
}

}  // namespace

CalibrationSamples samples_to_calibrate_on(const ModelState& model, SampleHistory& history,
                                           const PredictOptions& options) {
  const Dataset::Impl& data = history.index.samples.data();
  if (options.split == Split::all)
    fail_option("split", "a calibration takes one split; choose train, validation or test");
  CalibrationSamples found =
      !options.split ? by_default(model, history)
      : options.split == Split::train
          ? from_training_split(model, history)
          : unseen_in(*options.split, samples_of(*options.split, history), history);
  if (found.samples.size() == 0)
    fail(
        "{} was trained on all of {}, or on their duplicates or groups, so a calibration there "
        "would be far too sure; calibrate on other data, or train with a {} above 0{}{}",
        model.name, describe(data, found.split), option("validation_split"),
        model.members.empty()
            ? ""
            : fmt::format(" and without {}, which measures only one member", option("folds")),
        model.record.old.caveat());
  if (found.split == Split::test && !options.split)
    warn(options, fmt::format("there are no validation {0}, so {1} is used; measure the calibrated "
                              "model on other {0}",
                              data.samples_are(), describe(data, found.split)));
  return found;
}

std::vector<Prediction> out_of_fold_predictions(const ModelState& model,
                                                const SampleHistory& history,
                                                const Selection& samples, int mc_samples) {
  const OutOfFold& stored = model.fitted.out_of_fold;
  const std::span<const float> rows = stored.rows.at(mc_samples > 0 ? 1 : 0);
  if (mc_samples > 0) model.require_dropout();
  if (rows.empty() || (mc_samples != 0 && mc_samples != usual_mc_samples))
    fail(ErrorKind::option,
         "{} was trained on all these samples, and its folds predicted them only with {} and {}; "
         "use one of those, or calibrate on other data",
         model.name, option("mc_samples", 0), usual_mc_samples);
  const std::size_t width = model.architecture.outputs;
  std::vector<Prediction> predictions;
  predictions.reserve(samples.size());
  for (const int index : samples.indices) {
    const std::size_t place = history.place_in(stored.samples, Split::train, index).value();
    predictions.push_back(model.task().inference.of_one_pass(model.targets.names.size(),
                                                             rows.subspan(place * width, width)));
  }
  return predictions;
}

std::vector<float> row_of(const Prediction& prediction) {
  std::vector<float> row = prediction.probabilities;
  for (const Estimate& one : prediction.estimates)
    row.insert(row.end(),
               {static_cast<float>(one.mean), static_cast<float>(one.standard_deviation)});
  return row;
}

}  // namespace convlet
