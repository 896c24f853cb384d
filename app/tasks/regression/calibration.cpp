#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>
#include <utility>

#include "app/analysis/calibration.h"
#include "app/datasets/split.h"
#include "app/inference/sampler.h"
#include "app/tasks/fitting.h"
#include "app/tasks/referral.h"
#include "app/tasks/regression/metrics.h"
#include "app/tasks/regression/noise.h"
#include "app/tasks/regression/regression.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// The mean of the absolute errors is taken to have a gamma distribution, since they are skewed.
/// Its shape is count · mean² / variance, but at most `count`, as for exponential errors: a sample
/// that lacks the rare large errors also understates their variance. The tail is Wilson and
/// Hilferty's.
double gamma_p_value(const AnsweredErrors& errors, double max_error) {
  constexpr double fewest_samples = 30;
  const auto [mean, variance, count] = errors;
  if (count < fewest_samples) return 1;
  const double shape = variance > mean * mean ? count * mean * mean / variance : count;
  const double z = (std::cbrt(mean / max_error) - 1 + 1 / (9 * shape)) * std::sqrt(9 * shape);
  return std::erfc(-z / std::numbers::sqrt2) / 2;
}

struct NumberCalibration final : TaskCalibration {
  void check(const ModelState& model, const CalibrateOptions& wanted) const override {
    CalibrateOptions others = wanted;
    others.max_error.reset();
    TaskCalibration::check(model, others);
  }

  void fit(ModelState& model, const CalibrationData& all, CalibrateResult& result) const override {
    const std::span<Prediction> predictions = all.predictions;
    const std::span<const float> truth = all.answers.values;
    const ClusterSizes clusters(all.samples);
    Calibration& calibration = result.calibration;
    Noise noise = Noise::in(model.fitted);
    const std::vector<double>& trained = noise.widths_for(calibration.mc_samples);
    result.threshold_images = predictions.size();
    for (Prediction& prediction : predictions) apply_widths(trained, prediction);
    result.before = model.task().assess(predictions, all.answers);
    const bool fits_noise = !std::exchange(noise.is_known, true);
    if (fits_noise) {
      noise.fits = fit_noise(predictions, truth);
      for (Prediction& prediction : predictions) apply_noise(noise.fits, prediction);
    }
    if (const auto max_error = all.wanted.max_error)
      calibration.referral = fit_referral(rank_by_deviation(predictions, truth),
                                          {gamma_p_value, false}, *max_error, all);
    model.fitted.task_state = noise;
    if (fits_noise)
      for (ModelState& member : model.members) member.fitted.task_state = noise;

    all.warn_if_coverage_is_noisy(1);
    calibration.widths = fit_widths(predictions, truth, calibration.coverage, clusters.mean_size);
    // A few samples can show that the intervals are too narrow, but not that they are too wide.
    if (clusters.effective_count < fewest_to_fit_noise && calibration.coverage >= default_coverage)
      for (std::size_t c = 0; c < trained.size(); ++c)
        calibration.widths[c] = std::max(calibration.widths[c], trained[c]);
    for (Prediction& prediction : predictions) apply(calibration, prediction);
    result.after = model.task().assess(predictions, all.answers);
    result.with_rules = model.task().assess(predictions, all.answers, {&calibration});

    if (conformal_rank(predictions.size(), calibration.coverage, clusters.mean_size) >
        predictions.size())
      warn(all.options,
           fmt::format(
               "{} are too few for a coverage of {}, so the intervals may cover only about {:g}; "
               "calibrate on at least {:.0f}",
               all.count_text(), calibration.coverage,
               std::floor(1000 * clusters.effective_count / (clusters.effective_count + 1)) / 1000,
               clusters_for(calibration.coverage)));
    warn(all.options, mean_warning(result.before.regression.value().targets, model.targets.names,
                                   predictions.size(), all.samples_are));
  }

  void apply(const Calibration& calibration, Prediction& prediction) const override {
    apply_widths(calibration.widths, prediction);
    prediction.abstain = abstains(calibration, prediction, Measure::standard_deviation);
  }
  void apply_default(const Fitted& fitted, int mc_samples, Prediction& prediction) const override {
    apply_widths(Noise::in(fitted).widths_for(mc_samples), prediction);
  }
  std::optional<double> target_coverage(const Calibration* calibration) const override {
    return calibration != nullptr ? calibration->coverage : default_coverage;
  }

  /// The std is mostly the noise, which is a smooth function of the inputs.
  bool is_as_sure_of_training_samples() const override { return true; }

  bool suits(const Calibration& calibration, std::size_t targets) const override {
    return calibration.widths.size() == targets && calibration.thresholds.empty() &&
           !calibration.operating_point;
  }

  void describe(const ModelState& model, const std::optional<Calibration>& calibration,
                const ExportOptions& options, const Instruct& instruct,
                nlohmann::json& rules) const override {
    const std::vector<double>& widths =
        calibration ? calibration->widths
                    : Noise::in(model.fitted).widths_for(options.keep_dropout ? 2 : 0);
    if (widths.empty()) return;
    const double coverage = calibration ? calibration->coverage : default_coverage;
    rules = {{"coverage", coverage}, {"widths", widths}};
    instruct("bounds",
             fmt::format("for {:g}% coverage, mean ± w × std, with w = {}", 100 * coverage,
                         printable(fmt::format("{:.3g}", fmt::join(widths, ", ")))));
    if (!calibration || !calibration->referral) return;
    const Referral& rule = *calibration->referral;
    rules.update({{"max_error", rule.max_error}, {"max_std", rule.max_uncertainty}});
    instruct("abstain",
             fmt::format("for an MAE of at most {:g}, if {} is above {:.6g}", rule.max_error,
                         referral_measure(widths.size()), rule.max_uncertainty));
  }
};

}  // namespace

const TaskCalibration& regression_calibration = NumberCalibration();

}  // namespace convlet
