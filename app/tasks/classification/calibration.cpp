// Fits a temperature, and then the rules in their order.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "app/analysis/calibration.h"
#include "app/datasets/split.h"
#include "app/inference/sampler.h"
#include "app/tasks/classification/classification.h"
#include "app/tasks/classification/rules.h"
#include "app/tasks/fitting.h"
#include "model/pass_statistics.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

void apply_temperature(double temperature, Prediction& prediction) {
  const std::vector<double> p = tempered(prediction.probabilities, temperature);
  prediction.probabilities.assign(p.begin(), p.end());
  prediction.confidence = prediction.probabilities[prediction.class_index];
  prediction.entropy = entropy(p);
}

struct Half {
  std::span<Prediction> predictions;
  std::span<const int> labels;

  /// With no errors, the best temperature would be 0, so 1 is kept.
  double best_temperature() const {
    return std::ranges::equal(predictions, labels, {}, &Prediction::class_index)
               ? 1
               : fit_temperature(predictions, labels);
  }

  /// How much this temperature lowers the summed NLL.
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

/// The temperature fitted to the first half, if it lowers both the second half's NLL and the
/// two-fold cross-validated NLL. Otherwise 1.
double cross_validated_temperature(const Half& first, const Half& second) {
  const double temperature = first.best_temperature();
  const double gain = second.gain_from(temperature);
  return gain > 0 && gain + first.gain_from(second.best_temperature()) > 0 ? temperature : 1;
}

void fit_sets(const CalibrationData& all, const CalibrationData& second, const TargetNames& classes,
              Calibration& calibration) {
  const double coverage = all.wanted.coverage;
  calibration.threshold = fit_set_threshold(second);
  if (all.wanted.per_class)
    calibration.thresholds = fit_class_thresholds(all, classes);
  else if (conformal_rank(second.samples.size(), coverage, ClusterSizes(second.samples).mean_size) >
           second.predictions.size())
    warn(all.options,
         fmt::format("{} are too few for a coverage of {}, so every prediction set will "
                     "hold every class; calibrate on at least {:.0f}",
                     all.count_text(), coverage, 2 * clusters_for(coverage)));
  all.warn_if_coverage_is_noisy(all.wanted.per_class ? 1 : 0.5);
}

std::string short_class_warning(const CalibrateResult& result, const TargetNames& classes) {
  constexpr std::size_t most_named = 10;
  std::vector<std::string> parts;
  for (const int c : result.short_classes)
    if (parts.size() < most_named)
      parts.push_back(fmt::format("{:.0f}% of '{}'", 100 * result.with_rules.classes[c].coverage,
                                  printable(classes.names[c])));
  if (parts.empty()) return {};
  if (const std::size_t rest = result.short_classes.size() - parts.size(); rest > 0)
    parts.push_back(fmt::format("too little of {} more classes", rest));
  return fmt::format("the sets are for {:g}% coverage overall, but cover only {}; add {}",
                     100 * result.calibration.coverage, fmt::join(parts, ", "),
                     option("per_class", true));
}

struct ClassCalibration final : TaskCalibration {
  void check(const ModelState& model, const CalibrateOptions& wanted) const override {
    check_class_rules(model, wanted);
  }

  void fit(ModelState& model, const CalibrationData& all, CalibrateResult& result) const override {
    const std::span<const int> labels = all.answers.labels;
    const Half first{all.predictions.first(all.half), labels.first(all.half)};
    const Half second{all.predictions.subspan(all.half), labels.subspan(all.half)};
    result.temperature_images = first.labels.size();
    result.threshold_images = second.labels.size();
    Calibration& calibration = result.calibration;
    calibration.temperature = cross_validated_temperature(first, second);

    const Answers second_answers{{second.labels.begin(), second.labels.end()}};
    result.before = model.task().assess(second.predictions, second_answers);
    for (Prediction& one : all.predictions) apply_temperature(calibration.temperature, one);
    result.after = model.task().assess(second.predictions, second_answers);

    // The operating point changes the predicted classes, whose errors the referral rule bounds.
    if (!all.wanted.positive.empty())
      calibration.operating_point = fit_operating_point(all, model.targets);
    if (const auto max_error = all.wanted.max_error) {
      for (Prediction& one : all.predictions)
        decide({.threshold = 0, .operating_point = calibration.operating_point}, one);
      calibration.referral = fit_class_referral(all, *max_error);
    }
    const std::span indices = std::span(all.samples.indices).subspan(all.half);
    const Selection second_samples = all.samples.with({indices.begin(), indices.end()});
    fit_sets(all,
             {second_samples, 0, second.predictions, second_answers, all.samples_are, all.options,
              all.wanted},
             model.targets, calibration);

    for (Prediction& one : all.predictions) decide(calibration, one);
    result.with_rules = model.task().assess(all.predictions, all.answers,
                                            {&calibration, positive_class(calibration)});
    if (!all.wanted.per_class) result.short_classes = short_classes(all, result.with_rules.classes);
    warn(all.options, short_class_warning(result, model.targets));
  }

  void apply(const Calibration& calibration, Prediction& prediction) const override {
    apply_temperature(calibration.temperature, prediction);
    decide(calibration, prediction);
  }

  std::optional<double> target_coverage(const Calibration* calibration) const override {
    return calibration != nullptr ? std::optional(calibration->coverage) : std::nullopt;
  }

  bool suits(const Calibration& calibration, std::size_t classes) const override {
    return (calibration.thresholds.empty() || calibration.thresholds.size() == classes) &&
           (!calibration.operating_point || classes == 2) && calibration.widths.empty();
  }

  void describe(const ModelState& model, const std::optional<Calibration>& calibration,
                const ExportOptions& /*options*/, const Instruct& instruct,
                nlohmann::json& rules) const override {
    if (!calibration) return;
    const double temperature = calibration->mc_samples > 0 ? calibration->temperature : 1;
    rules = {{"temperature", temperature}, {"coverage", calibration->coverage}};
    if (temperature != 1)
      instruct("then", fmt::format("take softmax(log(mean) / {:.3f})", temperature));

    if (const auto& point = calibration->operating_point) {
      const std::string& name = model.targets.names[point->positive];
      rules.update({{"positive", name},
                    {"positive_threshold", point->threshold},
                    {point->metric(), point->level}});
      instruct("class",
               fmt::format("for {:g}% {}, {} if its probability is at least {}", 100 * point->level,
                           point->metric(), printable(name), static_cast<float>(point->threshold)));
    }
    if (const auto& rule = calibration->referral) {
      rules.update({{"max_error", rule->max_error}, {"min_confidence", 1 - rule->max_uncertainty}});
      instruct(
          "abstain",
          fmt::format("for at most {:g}% error, if the predicted class's probability is below {}",
                      100 * rule->max_error, static_cast<float>(1 - rule->max_uncertainty)));
    }
    const std::vector<double> limits = min_probabilities(*calibration);
    rules["min_probability"] =
        limits.size() > 1 ? nlohmann::json(limits) : nlohmann::json(limits[0]);
    instruct("sets",
             fmt::format("for {:g}% coverage{}, take the predicted class, and any with a "
                         "probability from {} up",
                         100 * calibration->coverage, limits.size() > 1 ? " of each class" : "",
                         printable(fmt::format("{:.4g}", fmt::join(limits, ", ")))));
  }
};

}  // namespace

const TaskCalibration& classification_calibration = ClassCalibration();

// NLL is convex in 1 / temperature, so bisection finds the zero of its slope:
// Σ (q − one-hot)·log p. The prior adds the slope of (log T − log median)² / 2σ².
std::vector<double> min_probabilities(const Calibration& calibration) {
  std::vector<double> limits = calibration.thresholds;
  if (limits.empty()) limits = {calibration.threshold};
  for (double& limit : limits) limit = 1 - limit;
  return limits;
}

}  // namespace convlet
