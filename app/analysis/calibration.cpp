#include "app/analysis/calibration.h"

#include <algorithm>
#include <cmath>

#include "app/analysis/calibration_samples.h"
#include "app/analysis/outcomes.h"
#include "app/analysis/sampler.h"
#include "app/analysis/target_calibration.h"
#include "app/analysis/target_statistics.h"
#include "app/datasets/load/groups.h"
#include "app/tasks/classification/classification.h"
#include "app/tasks/classification/metrics.h"
#include "model/pass_statistics.h"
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
std::size_t conformal_rank(std::size_t samples, double coverage, double cluster_size) {
  return static_cast<std::size_t>(
      std::max(1.0, std::ceil((samples + cluster_size) * coverage - 1e-9)));
}

/// The fewest clusters with which a threshold reaches the coverage.
double clusters_for(double coverage) { return std::ceil(coverage / (1 - coverage) - 1e-9); }

/// "200 rows", or "25 groups" if some of them belong together.
std::string counted(const Dataset::Impl& data, const Selection& samples) {
  const int clusters = ClusterSizes(samples).count;
  return fmt::format("{} {}", clusters, clusters < samples.size() ? "groups" : data.samples_are());
}

struct Half {
  std::span<Prediction> predictions;
  std::span<const int> labels;

  /// With no mistakes, the best fit would be to be certain of everything.
  double best_temperature() const {
    return assess(predictions, labels, false).accuracy < 1 ? fit_temperature(predictions, labels)
                                                           : 1;
  }

  /// By how much it lowers the sum of the losses.
  double gain_from(double temperature) const {
    double gain = 0;
    for (std::size_t i = 0; i < labels.size(); ++i) {
      const auto log_p = [&](double t) {
        return log_probability(
            static_cast<float>(tempered(predictions[i].probabilities, t)[labels[i]]));
      };
      gain += log_p(temperature) - log_p(1);
    }
    return gain;
  }
};

/// That of the first half, if it lowers the second half's loss and the loss of a cross-validation
/// over both halves. Otherwise 1.
double cross_validated_temperature(const Half& first, const Half& second) {
  const double temperature = first.best_temperature();
  const double gain = second.gain_from(temperature);
  return gain > 0 && gain + first.gain_from(second.best_temperature()) > 0 ? temperature : 1;
}

/// The samples, in the order of `predictions` and `answers`, of which the first `half` are a half.
struct Fitting {
  const Dataset::Impl& data;
  const Selection& samples;
  std::size_t half;
  std::span<Prediction> predictions;
  const Answers& answers;
};

void calibrate_classes(const Fitting& all, const PredictOptions& options,
                       const CalibrateOptions& wanted, CalibrateResult& result) {
  const std::span<const int> labels = all.answers.labels;
  const Half first{all.predictions.first(all.half), labels.first(all.half)};
  const Half second{all.predictions.subspan(all.half), labels.subspan(all.half)};
  result.temperature_images = first.labels.size();
  result.threshold_images = second.labels.size();
  Calibration& calibration = result.calibration;
  calibration.temperature = cross_validated_temperature(first, second);

  const std::span second_indices = std::span(all.samples.indices).subspan(all.half);
  const double cluster_size =
      ClusterSizes(all.samples.with({second_indices.begin(), second_indices.end()})).mean_size;
  result.before = assess(second.predictions, second.labels, wanted.confusion_matrix);
  for (Prediction& prediction : second.predictions) apply(calibration, prediction);
  calibration.threshold =
      fit_threshold(second.predictions, second.labels, wanted.coverage, cluster_size);
  result.after = assess(second.predictions, second.labels, wanted.confusion_matrix);
  if (conformal_rank(second.labels.size(), wanted.coverage, cluster_size) > second.labels.size())
    warn(options, fmt::format("{} are too few for a coverage of {}, so every prediction set will "
                              "hold every class; calibrate on at least {:.0f}",
                              counted(all.data, all.samples), wanted.coverage,
                              2 * clusters_for(wanted.coverage)));
}

void calibrate_targets(ModelState& model, const Fitting& all, const PredictOptions& options,
                       CalibrateResult& result) {
  const std::span<Prediction> predictions = all.predictions;
  const std::span<const float> truth = all.answers.values;
  const ClusterSizes clusters(all.samples);
  Calibration& calibration = result.calibration;
  result.threshold_images = predictions.size();
  if (model.kind() == ObjectiveKind::regression)
    for (Prediction& prediction : predictions)
      apply_widths(model.fitted.widths_for(calibration.mc_samples), prediction);
  result.before = assess_targets(predictions, truth);
  if (!std::exchange(model.knows_noise, true)) {
    model.fitted.noise_fits = fit_noise(predictions, truth);
    for (ModelState& member : model.members) member.fitted.noise_fits = model.fitted.noise_fits;
    for (Prediction& prediction : predictions) apply_noise(model.fitted.noise_fits, prediction);
  }
  if (model.kind() == ObjectiveKind::multi_label)
    calibration.thresholds = fit_thresholds(predictions, truth);
  else
    calibration.widths = fit_widths(predictions, truth, calibration.coverage, clusters.mean_size);
  // A handful of samples can show that the intervals are too short, but not that they are too long.
  if (const std::vector<double>& trained = model.fitted.widths_for(calibration.mc_samples);
      clusters.effective_count < fewest_to_fit_noise && calibration.coverage >= default_coverage)
    for (std::size_t c = 0; c < trained.size(); ++c)
      calibration.widths[c] = std::max(calibration.widths[c], trained[c]);
  for (Prediction& prediction : predictions) apply(calibration, prediction);
  result.after = assess_targets(predictions, truth);
  if (!calibration.widths.empty() && conformal_rank(predictions.size(), calibration.coverage,
                                                    clusters.mean_size) > predictions.size())
    warn(options,
         fmt::format(
             "{} are too few for a coverage of {}, so the intervals may cover only "
             "about {:g}; calibrate on at least {:.0f}",
             counted(all.data, all.samples), calibration.coverage,
             std::floor(1000 * clusters.effective_count / (clusters.effective_count + 1)) / 1000,
             clusters_for(calibration.coverage)));
  if (const std::string text = mean_warning(result.before, model.classes.names, predictions.size(),
                                            all.data.samples_are());
      !text.empty())
    warn(options, text);
}

void warn_if_few(const ModelState& model, const Dataset::Impl& data, const Selection& samples,
                 double coverage, const PredictOptions& options) {
  constexpr int enough = 200;
  const ClusterSizes clusters(samples);
  if (clusters.count >= enough) return;
  const double used =
      clusters.effective_count / (model.kind() == ObjectiveKind::classification ? 2 : 1);
  warn(
      options,
      fmt::format(
          "{} are too few for {}; calibrate on at least {}", counted(data, samples),
          model.kind() == ObjectiveKind::multi_label
              ? "the thresholds to be trusted"
              : fmt::format("a calibration to be trusted: the coverage may be off by {:.0f} points",
                            std::max(1.0, 200 * std::sqrt(coverage * (1 - coverage) / used))),
          enough));
}

}  // namespace

// NLL is convex in 1 / temperature, so bisection finds the zero of its slope:
// Σ (q − one-hot)·log p.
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
                     double coverage, double cluster_size) {
  const std::size_t rank = conformal_rank(labels.size(), coverage, cluster_size);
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
    if (c == prediction.class_index || nonconformity(prediction, c) <= calibration.threshold)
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
  model.check_shape(data);
  SampleHistory history(model.record, data);
  auto [split, source, out_of_fold, samples, left_out] =
      samples_to_calibrate_on(model, history, options);
  if (ClusterSizes(samples).count < 2)
    fail("{} has only one {} that the model was not trained on; calibrate on some hundreds",
         describe(data, split), samples.size() > 1 ? "group" : "sample");
  // Files are often sorted by class, and the two halves must be alike.
  const std::size_t half = shuffle_into_halves(samples, options.seed);
  const Answers answers = answers_for(model, data, samples);
  warn_of_assumptions(model, data, options);
  warn_if_few(model, data, samples, wanted.coverage, options);
  if (model.record.groups.bits > 0 && samples.from->details.groups.names.empty() &&
      data.grouping.column != no_groups)
    warn(options, fmt::format("{} was trained with groups, but {} has none, so its {} count as "
                              "independent; if they are not, give their groups",
                              model.name, data.name, data.samples_are()));

  PredictOptions raw = options;
  raw.use_calibration = raw.keep_samples = false;
  raw.select = 0;
  if (!model.knows_noise) raw.on_warning = {};
  Sampler sampler({&model}, raw);
  sampler.runner().leave_room(
      samples.size() * (3 * sizeof(Prediction) + sizeof(float) * model.architecture.outputs));
  Feed feed = samples.feed();
  feed.truth = answers.values;
  std::vector<Prediction> predictions =
      out_of_fold ? out_of_fold_predictions(model, history, samples, sampler.mc_samples())
                  : sampler.predict(feed).predictions;

  CalibrateResult result{
      sampler.device(), split, {.coverage = wanted.coverage, .mc_samples = sampler.mc_samples()}};
  result.out_of_fold = out_of_fold;
  result.left_out = left_out;
  const Fitting fitting{data, samples, half, predictions, answers};
  if (model.kind() == ObjectiveKind::classification)
    calibrate_classes(fitting, options, wanted, result);
  else
    calibrate_targets(model, fitting, options, result);
  model.fitted.calibration = result.calibration;
  model.fitted.samples = history.keys_of(source, samples);
  model.fitted.old_samples = {};
  return result;
}

}  // namespace convlet
