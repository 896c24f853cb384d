#include "app/tasks/classification/rules.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "app/datasets/split.h"
#include "app/inference/sampler.h"
#include "app/tasks/classification/metrics.h"
#include "app/tasks/distributions.h"
#include "app/tasks/referral.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

double nonconformity(const Prediction& prediction, int c) {
  return 1 - double{prediction.probabilities[c]};
}

/// Some of the calibration samples, each with a score.
struct ScoredSamples {
  Selection samples;
  std::vector<double> scores{};

  /// A new sample's score is at most this, with a chance of at least `level`. None if the samples
  /// are too few.
  std::optional<double> conformal_quantile(double level) {
    const std::size_t rank = conformal_rank(scores.size(), level, ClusterSizes(samples).mean_size);
    if (rank > scores.size()) return std::nullopt;
    std::ranges::sort(scores);
    return scores[rank - 1];
  }
};

/// The samples of each class. `score` takes a prediction and its label.
std::vector<ScoredSamples> by_class(const CalibrationData& data, std::size_t classes,
                                    const auto& score) {
  std::vector all(classes, ScoredSamples{data.samples.with({})});
  for (std::size_t i = 0; const int label : data.answers.labels) {
    all[label].samples.indices.push_back(data.samples.indices[i]);
    all[label].scores.push_back(score(data.predictions[i++], label));
  }
  return all;
}

std::optional<int> class_called(const std::string& name, const TargetNames& classes) {
  auto found = std::ranges::find(classes.names, composed(name));
  if (const auto number = parse_number<double>(name); number && found == classes.names.end())
    found = std::ranges::find(classes.names, number, parse_number<double>);  // 1 names "1.0"
  if (found == classes.names.end()) return std::nullopt;
  return static_cast<int>(found - classes.names.begin());
}

}  // namespace

void check_class_rules(const ModelState& model, const CalibrateOptions& wanted) {
  if (const double error = wanted.max_error.value_or(0); error >= 1)
    fail_option("max_error", "the error is a share below 1, such as 0.05 for 5%, not {}", error);
  const bool has_level = wanted.sensitivity || wanted.specificity;
  if (!has_level && wanted.positive.empty()) return;
  const std::vector<std::string>& names = model.targets.names;
  if (names.size() != 2)
    fail(ErrorKind::option,
         "a threshold is for two classes, and {} has {}; use {} to cover each class, or train on "
         "two classes",
         model.name, names.size(), option("per_class", true));
  if (wanted.sensitivity && wanted.specificity)
    fail(ErrorKind::option, "{} and {} both set the threshold; leave one out",
         option("sensitivity"), option("specificity"));
  if (!has_level)
    fail(ErrorKind::option, "{} needs a goal for its threshold; add {} or {}", option("positive"),
         option("sensitivity", 0.95), option("specificity", 0.95));
  if (!class_called(wanted.positive, model.targets))
    fail(ErrorKind::option, "{}set {} to the class to detect, '{}' or '{}'",
         wanted.positive.empty()
             ? ""
             : fmt::format("{} has no class '{}'; ", model.name, printable(wanted.positive)),
         option("positive"), printable(names[0]), printable(names[1]));
}

double fit_set_threshold(const CalibrationData& data) {
  ScoredSamples all{data.samples};
  for (const int label : data.answers.labels)
    all.scores.push_back(nonconformity(data.predictions[all.scores.size()], label));
  return all.conformal_quantile(data.wanted.coverage).value_or(1);
}

std::vector<double> fit_class_thresholds(const CalibrationData& data, const TargetNames& classes) {
  const double coverage = data.wanted.coverage;
  std::vector<double> thresholds;
  std::vector<std::string> too_rare;
  for (ScoredSamples& one : by_class(data, classes.names.size(), nonconformity)) {
    const std::optional<double> threshold = one.conformal_quantile(coverage);
    if (!threshold) too_rare.push_back(classes.names[thresholds.size()]);
    thresholds.push_back(threshold.value_or(1));
  }
  if (!too_rare.empty())
    warn(data.options,
         fmt::format(
             "there are too few samples of '{}' for a coverage of {}, so every prediction set "
             "will hold {}; calibrate on at least {:.0f} independent samples of each class",
             printable(fmt::format("{}", fmt::join(too_rare, "', '")), 200), coverage,
             too_rare.size() > 1 ? "these classes" : "that class", clusters_for(coverage)));
  return thresholds;
}

OperatingPoint fit_operating_point(const CalibrationData& data, const TargetNames& classes) {
  const CalibrateOptions& wanted = data.wanted;
  OperatingPoint point{.positive = class_called(wanted.positive, classes).value_or(1),
                       .is_for_sensitivity = wanted.sensitivity.has_value(),
                       .level = wanted.sensitivity.value_or(wanted.specificity.value_or(0))};
  const int counted = point.is_for_sensitivity ? point.positive : 1 - point.positive;
  const double sign = point.is_for_sensitivity ? -1 : 1;
  ScoredSamples own = by_class(data, 2, [&](const Prediction& one, int /*label*/) {
    return sign * one.probabilities[point.positive];
  })[counted];
  const std::optional<double> quantile = own.conformal_quantile(point.level);
  if (const ClusterSizes clusters(own.samples); !quantile)
    fail(
        "{} {} of '{}' are too few to promise a {} of {}; it takes at least {:.0f}, so {}, or "
        "lower {}",
        clusters.count, clusters.count < own.samples.size() ? "groups" : data.samples_are,
        printable(classes.names[counted]), point.metric(), point.level,
        std::ceil(clusters_for(point.level) *
                  (clusters.count > 0 ? clusters.count / clusters.effective_count : 1)),
        data.how_to_get_more(), option(point.metric()));
  const auto probability = static_cast<float>(sign * quantile.value_or(0));
  // A negative sample with exactly that probability must stay negative.
  point.threshold = point.is_for_sensitivity ? probability : std::nextafter(probability, 2.0F);
  return point;
}

Referral fit_class_referral(const CalibrationData& data, double max_error) {
  const auto p_value = [](const AnsweredErrors& errors, double bound) {
    return binomial_p_value(errors.mean, errors.count, bound);
  };
  return fit_referral(rank_by_confidence(data.predictions, data.answers.labels), {p_value, true},
                      max_error, data);
}

void decide(const Calibration& calibration, Prediction& prediction) {
  const std::vector<float>& p = prediction.probabilities;
  if (const auto& point = calibration.operating_point)
    prediction.class_index =
        p[point->positive] >= point->threshold ? point->positive : 1 - point->positive;
  prediction.confidence = p[prediction.class_index];
  prediction.abstain = abstains(calibration, prediction, Measure::confidence);

  prediction.prediction_set.clear();
  for (int c = 0; c < std::ssize(p); ++c)
    if (c == prediction.class_index ||
        nonconformity(prediction, c) <=
            (calibration.thresholds.empty() ? calibration.threshold : calibration.thresholds[c]))
      prediction.prediction_set.push_back(c);
  std::ranges::stable_sort(prediction.prediction_set, std::greater{}, [&](int c) { return p[c]; });
}

std::vector<int> short_classes(const CalibrationData& data, std::span<const ClassMetrics> classes) {
  const double coverage = data.wanted.coverage;
  const double well_short = coverage - std::min(0.05, 1 - coverage);
  const std::vector<ScoredSamples> samples = by_class(data, classes.size(), nonconformity);
  std::vector<int> found;
  for (int c = 0; c < std::ssize(classes); ++c)
    if (classes[c].coverage < well_short &&
        binomial_p_value(classes[c].coverage, ClusterSizes(samples[c].samples).effective_count,
                         coverage) < 0.1)
      found.push_back(c);
  std::ranges::stable_sort(found, {}, [&](int c) { return classes[c].coverage; });
  return found;
}

}  // namespace convlet
