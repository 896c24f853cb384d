#include "app/analysis/calibration.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "app/analysis/calibration_samples.h"
#include "app/datasets/load/groups.h"
#include "app/inference/sampler.h"
#include "app/tasks/fitting.h"
#include "app/tasks/inference.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

void check_shares(const CalibrateOptions& wanted) {
  for (const auto& [name, share] : {std::pair{"coverage", std::optional(wanted.coverage)},
                                    {"sensitivity", wanted.sensitivity},
                                    {"specificity", wanted.specificity}})
    if (share && !(*share > 0 && *share < 1))
      fail_option(name, "the {} is a share above 0 and below 1, such as 0.9, not {}", name, *share);
  if (const auto error = wanted.max_error; error && !(*error > 0 && std::isfinite(*error)))
    fail_option("max_error", "the error to allow must be above 0, not {}", *error);
}

/// The quantile of the predictions' uncertainty at `share`.
double uncertainty_at(double share, std::span<const Prediction> predictions, Measure measure) {
  const std::vector<std::size_t> order = most_uncertain(predictions, measure);
  return uncertainty(predictions[order[std::lround((1 - share) * order.size())]], measure);
}

/// A new calibration replaces the whole of the earlier one.
std::string lost_rules_warning(const ModelState& model, const Calibration& next) {
  const Calibration earlier = model.fitted.calibration.value_or(Calibration{});
  std::vector<std::string> lost;
  if (const auto& point = earlier.operating_point; point && !next.operating_point) {
    lost.push_back(option("positive", printable(model.targets.names[point->positive])).text());
    lost.push_back(option(point->metric(), point->level).text());
  }
  if (earlier.referral && !next.referral)
    lost.push_back(option("max_error", earlier.referral->max_error).text());
  if (!earlier.thresholds.empty() && next.thresholds.empty())
    lost.push_back(option("per_class", true).text());
  if (lost.empty()) return {};
  return fmt::format("this calibration replaces the earlier rules of {}; to keep them, add {}",
                     model.name, fmt::join(lost, " "));
}

}  // namespace

/// The 1e-9 stops rounding error from raising the rank, as in ceil(100 · 0.07) = 8.
// `cluster_size` allows for new samples arriving in groups (Lee, Barber and Willett, 2023).
std::size_t conformal_rank(std::size_t samples, double coverage, double cluster_size) {
  return static_cast<std::size_t>(
      std::max(1.0, std::ceil((samples + cluster_size) * coverage - 1e-9)));
}

double clusters_for(double coverage) { return std::ceil(coverage / (1 - coverage) - 1e-9); }

std::string CalibrationData::count_text() const {
  const int clusters = ClusterSizes(samples).count;
  return fmt::format("{} {}", clusters, clusters < samples.size() ? "groups" : samples_are);
}

std::string CalibrationData::how_to_get_more() const {
  if (out_of_fold) return "calibrate on more data";
  return fmt::format("calibrate on more data, train with {} or a larger {}", option("folds", 5),
                     option("validation_split"));
}

void CalibrationData::warn_if_few(std::string_view purpose) const {
  constexpr int enough = 200;
  if (ClusterSizes(samples).count < enough)
    warn(options, fmt::format("{} are too few for {}; calibrate on at least {}", count_text(),
                              purpose, enough));
}

void CalibrationData::warn_if_coverage_is_noisy(double share_used) const {
  const double variance = wanted.coverage * (1 - wanted.coverage) /
                          (ClusterSizes(samples).effective_count * share_used);
  warn_if_few(fmt::format("a calibration to be trusted: the coverage may be off by {:.0f} points",
                          std::max(1.0, 200 * std::sqrt(variance))));
}

CalibrateResult calibrate(ModelState& model, const Dataset::Impl& data,
                          const PredictOptions& options, const CalibrateOptions& wanted) {
  check_shares(wanted);
  model.task().calibration.check(model, wanted);
  if (!options.ensemble.empty())
    fail_option("ensemble", "a calibration belongs to one model; leave out the ensemble");
  model.check_shape(data);
  SampleHistory history(model.record, data);
  auto [split, source, out_of_fold, samples, left_out] =
      samples_to_calibrate_on(model, history, options);
  if (ClusterSizes(samples).count < 2)
    fail(
        "{} has only one {} that the model was not trained on; calibrate on more data, or train "
        "with a larger {}",
        describe(data, split), samples.size() > 1 ? "group" : "sample", option("validation_split"));
  // Files are often sorted by class, and the two halves must be alike.
  const std::size_t half = shuffle_into_halves(samples, options.seed);
  const Answers answers = answers_for(model, data, samples);
  warn_of_assumptions(model, data, options);
  if (model.record.groups.bits > 0 && samples.from->details.groups.names.empty() &&
      data.grouping.column != no_groups)
    warn(options, fmt::format("{} was trained with groups, but {} has none, so its {} count as "
                              "independent; if they are not, give their groups",
                              model.name, data.name, data.samples_are()));

  PredictOptions raw = options;
  raw.use_calibration = raw.keep_samples = false;
  raw.select = 0;
  if (!model.task().inference.warning(model).empty()) raw.on_warning = {};
  Sampler sampler({&model}, raw);
  sampler.runner().leave_room(
      samples.size() * (3 * sizeof(Prediction) + 3 * sizeof(float) * model.architecture.outputs));
  std::vector<Prediction> predictions =
      out_of_fold ? out_of_fold_predictions(model, history, samples, sampler.mc_samples())
                  : sampler.predict(samples.feed(), {}, answers.values).predictions;

  CalibrateResult result{
      sampler.device(), split, {.coverage = wanted.coverage, .mc_samples = sampler.mc_samples()}};
  result.out_of_fold = out_of_fold;
  result.left_out = left_out;
  model.task().calibration.fit(
      model,
      {samples, half, predictions, answers, data.samples_are(), options, wanted, out_of_fold},
      result);
  // The scale of the uncertainty differs from one training run to the next. Where it can be
  // measured on the final model, the rule answers the same share there as it did in the folds.
  if (out_of_fold && model.task().calibration.is_as_sure_of_training_samples()) {
    predictions = sampler.run(samples.feed(), sampler.mc_samples()).predictions;
    if (auto& rule = result.calibration.referral)
      rule->max_uncertainty =
          uncertainty_at(rule->answered, predictions, model.task().inference.measures(1)[0]);
  }
  if (wanted.confusion_matrix)
    for (Assessment* one : {&result.before, &result.after, &result.with_rules})
      fill_confusion_matrix(*one);
  warn(options, lost_rules_warning(model, result.calibration));
  model.fitted.calibration = result.calibration;
  model.fitted.prediction_summary =
      PredictionSummary::of(model.task().inference, predictions, ClusterSizes(samples));
  model.fitted.samples = history.keys_of(source, samples);
  model.fitted.old_samples = {};
  return result;
}

}  // namespace convlet
