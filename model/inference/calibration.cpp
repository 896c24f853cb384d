#include "model/inference/calibration.h"

#include <algorithm>
#include <cmath>

#include "model/inference/metrics.h"
#include "model/inference/pass_statistics.h"
#include "model/inference/sampler.h"
#include "model/inference/splits.h"
#include "model/inference/target_calibration.h"
#include "model/inference/target_statistics.h"
#include "model/objectives/classification.h"
#include "runtime/graph/random.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

/// softmax(log p / temperature)
std::vector<double> tempered(std::span<const float> probabilities, double temperature) {
  const double largest = log_probability(std::ranges::max(probabilities));
  std::vector<double> result(probabilities.size());
  double sum = 0;
  for (std::size_t c = 0; c < result.size(); ++c)
    sum += result[c] = std::exp((log_probability(probabilities[c]) - largest) / temperature);
  for (double& p : result) p /= sum;
  return result;
}

double nonconformity(const Prediction& prediction, int c) {
  return 1 - double{prediction.probabilities[c]};
}

/// The margin keeps rounding from making 100 · 0.07 more than 7.
std::size_t conformal_rank(std::size_t images, double coverage) {
  return static_cast<std::size_t>(std::max(1.0, std::ceil((images + 1) * coverage - 1e-9)));
}

void warn_of_unfit_images(const ModelState& model, const Dataset::Impl& data, Split split,
                          const Selection& images, const PredictOptions& options) {
  const bool is_seen = model.has_seen(model.trained_on, images);
  if (is_seen && split == Split::train && !options.split &&
      model.kind() == ObjectiveKind::regression)
    fail(
        "{} was trained on all of {}, which would make its intervals far too short; calibrate on "
        "other data, or use it as it is",
        model.name, describe(data, split));
  if (is_seen)
    warn(options,
         fmt::format("{} was trained on images in {}, so it will be too sure and its prediction "
                     "sets too small; calibrate on images that it has never seen",
                     model.name, describe(data, split)));
  else if (split == Split::test && !options.split)
    warn(options, fmt::format("there are no validation images, so {} is used; measure the "
                              "calibrated model on other images",
                              describe(data, split)));
}

void calibrate_classes(std::span<Prediction> predictions, std::span<const int> labels,
                       const PredictOptions& options, const CalibrateOptions& wanted,
                       CalibrateResult& result) {
  const std::size_t half = labels.size() / 2;
  result.temperature_images = half;
  result.threshold_images = labels.size() - half;
  Calibration& calibration = result.calibration;

  const auto first = predictions.first(half);
  const auto first_labels = labels.first(half);
  if (assess(first, first_labels, false).accuracy < 1)
    calibration.temperature = fit_temperature(first, first_labels);
  else  // the best fit would be to be certain of everything
    warn(options, fmt::format("the temperature stays 1, since the model gets all {} images for it "
                              "right; calibrate on more images",
                              half));

  const auto second = predictions.subspan(half);
  const auto second_labels = labels.subspan(half);
  result.before = assess(second, second_labels, wanted.confusion_matrix);
  for (Prediction& prediction : second) apply(calibration, prediction);
  calibration.threshold = fit_threshold(second, second_labels, wanted.coverage);
  result.after = assess(second, second_labels, wanted.confusion_matrix);
  if (result.after.nll > 1.1 * result.before.nll)
    warn(options, fmt::format("the temperature rests on {} images, and raises the loss on the "
                              "others; calibrate on more images, or predict with {}",
                              half, option("use_calibration", false)));
  if (conformal_rank(second.size(), wanted.coverage) > second.size())
    warn(options,
         fmt::format("{} images are too few for a coverage of {}, so every prediction set will "
                     "hold every class; calibrate on at least {:.0f}",
                     labels.size(), wanted.coverage,
                     2 * std::ceil(wanted.coverage / (1 - wanted.coverage) - 1e-9)));
}

void calibrate_targets(ModelState& model, std::span<Prediction> predictions,
                       std::span<const float> truth, const PredictOptions& options,
                       CalibrateResult& result) {
  Calibration& calibration = result.calibration;
  result.threshold_images = predictions.size();
  result.before = assess_targets(predictions, truth);
  if (!std::exchange(model.knows_noise, true)) {
    model.noise_fits = fit_noise(predictions, truth);
    for (ModelState& member : model.members) member.noise_fits = model.noise_fits;
    for (Prediction& prediction : predictions) apply_noise(model.noise_fits, prediction);
  }
  if (model.kind() == ObjectiveKind::multi_label)
    calibration.thresholds = fit_thresholds(predictions, truth);
  else
    calibration.widths = fit_widths(predictions, truth, calibration.coverage);
  for (Prediction& prediction : predictions) apply(calibration, prediction);
  result.after = assess_targets(predictions, truth);
  if (!calibration.widths.empty() &&
      conformal_rank(predictions.size(), calibration.coverage) > predictions.size())
    warn(options, fmt::format("{} samples are too few for a coverage of {}, so the intervals will "
                              "cover only about {:.2f}; calibrate on at least {:.0f}",
                              predictions.size(), calibration.coverage,
                              predictions.size() / (predictions.size() + 1.0),
                              std::ceil(calibration.coverage / (1 - calibration.coverage) - 1e-9)));
}

}  // namespace

// NLL is convex in 1 / temperature, so bisection finds where its slope, Σ (q − one-hot)·log p, is
// 0.
double fit_temperature(std::span<const Prediction> predictions, std::span<const int> labels) {
  double low = 0.01;
  double high = 100;
  while (high / low > 1 + 1e-7) {
    const double middle = std::sqrt(low * high);
    double slope = 0;
    for (std::size_t i = 0; i < labels.size(); ++i) {
      const std::vector<float>& p = predictions[i].probabilities;
      const std::vector<double> q = tempered(p, middle);
      for (int c = 0; c < std::ssize(p); ++c)
        slope += (q[c] - (c == labels[i] ? 1 : 0)) * log_probability(p[c]);
    }
    (slope > 0 ? low : high) = middle;
  }
  return std::sqrt(low * high);
}

double fit_threshold(std::span<const Prediction> predictions, std::span<const int> labels,
                     double coverage) {
  const std::size_t rank = conformal_rank(labels.size(), coverage);
  if (rank > labels.size()) return 1;
  std::vector<double> scores(labels.size());
  for (std::size_t i = 0; i < scores.size(); ++i)
    scores[i] = nonconformity(predictions[i], labels[i]);
  std::ranges::sort(scores);
  return scores[rank - 1];
}

void apply(const Calibration& calibration, Prediction& prediction) {
  if (!prediction.estimates.empty()) return apply_widths(calibration.widths, prediction);
  if (!prediction.label_doubts.empty()) return apply_thresholds(calibration.thresholds, prediction);
  const std::vector<double> p = tempered(prediction.probabilities, calibration.temperature);
  prediction.probabilities.assign(p.begin(), p.end());
  prediction.confidence = prediction.probabilities[prediction.class_index];
  prediction.entropy = entropy(p);

  prediction.prediction_set.clear();
  for (int c = 0; c < std::ssize(p); ++c)
    if (nonconformity(prediction, c) <= calibration.threshold)
      prediction.prediction_set.push_back(c);
  std::ranges::stable_sort(prediction.prediction_set, std::greater{}, [&](int c) { return p[c]; });
}

CalibrateResult calibrate(ModelState& model, const Dataset::Impl& data,
                          const PredictOptions& options, const CalibrateOptions& wanted) {
  if (!(wanted.coverage > 0 && wanted.coverage < 1))
    fail_option("coverage", "the coverage is a share above 0 and below 1, such as 0.9, not {}",
                wanted.coverage);
  if (!options.ensemble.empty())
    fail_option("ensemble", "a calibration belongs to one model; leave out the ensemble");
  const Split split = options.split.value_or(split_to_calibrate_on(model, data));
  Selection images = select(model, data, split);
  if (images.size() < 2)
    fail("{} has only one image; calibrate on some hundreds", describe(data, split));
  warn_of_unfit_images(model, data, split, images, options);

  constexpr int enough_images = 200;
  if (images.size() < enough_images && model.kind() == ObjectiveKind::multi_label)
    warn(options,
         fmt::format("{} {} are too few for the thresholds to be trusted; calibrate on at least {}",
                     images.size(), data.samples_are(), enough_images));
  else if (images.size() < enough_images)
    warn(options,
         fmt::format("{} {} are too few for a calibration to be trusted: the coverage may be "
                     "off by {:.0f} points; calibrate on at least {}",
                     images.size(), data.samples_are(),
                     200 * std::sqrt((model.kind() == ObjectiveKind::classification ? 2 : 1) *
                                     wanted.coverage * (1 - wanted.coverage) / images.size()),
                     enough_images));

  // Files are often sorted by class, and the two halves must be alike.
  RandomStream(options.seed, RandomStream::Purpose::hold_out, 1).shuffle(images.indices);
  const Answers answers = answers_for(model, data, images);
  PredictOptions raw = options;
  raw.use_calibration = raw.keep_samples = false;
  raw.select = 0;
  if (!model.knows_noise) raw.on_warning = {};
  Sampler sampler({&model}, raw);
  sampler.runner().leave_room(
      images.size() * (3 * sizeof(Prediction) + sizeof(float) * model.architecture.outputs));
  Feed feed = Feed::of(images);
  feed.truth = answers.values;
  PredictResult predicted = sampler.predict(feed);

  CalibrateResult result{
      predicted.device, split, {.coverage = wanted.coverage, .mc_samples = options.mc_samples}};
  if (model.kind() == ObjectiveKind::classification)
    calibrate_classes(predicted.predictions, answers.labels, options, wanted, result);
  else
    calibrate_targets(model, predicted.predictions, answers.values, options, result);
  model.calibration = result.calibration;
  model.calibrated_on = {};
  model.calibrated_on.add(images);
  return result;
}

}  // namespace convlet
