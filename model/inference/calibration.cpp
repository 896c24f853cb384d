#include "model/inference/calibration.h"

#include <algorithm>
#include <cmath>

#include "model/inference/metrics.h"
#include "model/inference/pass_statistics.h"
#include "model/inference/sampler.h"
#include "model/inference/splits.h"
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
  if (model.trained_on.match_any(images))
    warn(options,
         fmt::format("{} was trained on images in {}, so it will be too sure and its prediction "
                     "sets too small; calibrate on images that it has never seen",
                     model.name, describe(data, split)));
  else if (split == Split::test && !options.split)
    warn(options, fmt::format("there are no validation images, so {} is used; measure the "
                              "calibrated model on other images",
                              describe(data, split)));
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
  if (images.size() < enough_images)
    warn(options,
         fmt::format("{} images are too few for a calibration to be trusted: the coverage may be "
                     "off by {:.0f} points; calibrate on at least {}",
                     images.size(),
                     200 * std::sqrt(2 * wanted.coverage * (1 - wanted.coverage) / images.size()),
                     enough_images));

  // Files are often sorted by class, and the two halves must be alike.
  RandomStream(options.seed, RandomStream::Purpose::hold_out, 1).shuffle(images.indices);
  const std::vector<int> labels = labels_for(model, data, images);
  PredictOptions raw = options;
  raw.use_calibration = raw.keep_samples = false;
  Sampler sampler({&model}, raw);
  sampler.runner().leave_room(
      labels.size() * (3 * sizeof(Prediction) + sizeof(float) * model.architecture.outputs));
  PredictResult predicted = sampler.predict(Feed::of(images));

  const std::size_t half = labels.size() / 2;
  CalibrateResult result{predicted.device, split, {}, half, labels.size() - half};
  Calibration& calibration = result.calibration;
  calibration = {.coverage = wanted.coverage, .mc_samples = options.mc_samples};

  const auto first = std::span(predicted.predictions).first(half);
  const auto first_labels = std::span(labels).first(half);
  if (assess(first, first_labels, false).accuracy < 1)
    calibration.temperature = fit_temperature(first, first_labels);
  else  // the best fit would be to be certain of everything
    warn(options, fmt::format("the temperature stays 1, since the model gets all {} images for it "
                              "right; calibrate on more images",
                              half));

  const auto second = std::span(predicted.predictions).subspan(half);
  const auto second_labels = std::span(labels).subspan(half);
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

  model.calibration = calibration;
  model.calibrated_on = {};
  model.calibrated_on.add(images);
  return result;
}

}  // namespace convlet
