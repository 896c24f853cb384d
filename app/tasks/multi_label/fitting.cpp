#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "app/analysis/calibration.h"
#include "app/tasks/fitting.h"
#include "app/tasks/multi_label/metrics.h"
#include "app/tasks/multi_label/multi_label.h"
#include "app/training/folds.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// For each label, the threshold with the best F1. It stays at 0.5 unless another is better.
std::vector<double> fit_thresholds(std::span<const Prediction> predictions,
                                   std::span<const float> truth,
                                   std::span<const ClassMetrics> at_half) {
  std::vector<double> thresholds(at_half.size(), 0.5);
  for (std::size_t c = 0; c < thresholds.size(); ++c) {
    double best = at_half[c].f1;
    for (const Ranking::Cut& cut : rank_label(predictions, truth, c).cuts())
      if (const double f1 = 2 * cut.true_positives /
                            (at_half[c].images + cut.true_positives + cut.false_positives);
          f1 > best)
        best = f1, thresholds[c] = cut.threshold;
  }
  return thresholds;
}

struct LabelCalibration final : TaskCalibration {
  void fit(ModelState& model, const CalibrationData& all, CalibrateResult& result) const override {
    all.warn_if_few("the thresholds to be trusted");
    result.threshold_images = all.predictions.size();
    result.before = model.task().assess(all.predictions, all.answers);
    result.calibration.thresholds = fit_thresholds(all.predictions, all.answers.values,
                                                   result.before.multi_label.value().labels);
    for (Prediction& prediction : all.predictions) apply(result.calibration, prediction);
    result.with_rules = result.after = model.task().assess(all.predictions, all.answers);
  }

  /// Sets the labels that apply. Without thresholds, each is 0.5.
  void apply(const Calibration& calibration, Prediction& prediction) const override {
    const std::vector<double>& thresholds = calibration.thresholds;
    prediction.labels.clear();
    for (int c = 0; c < std::ssize(prediction.probabilities); ++c)
      if (prediction.probabilities[c] > (thresholds.empty() ? 0.5 : thresholds[c]))
        prediction.labels.push_back(c);
  }

  std::optional<double> target_coverage(const Calibration* /*calibration*/) const override {
    return std::nullopt;
  }
  const char* tuned_metric() const override { return "F1"; }

  bool suits(const Calibration& calibration, std::size_t targets) const override {
    return calibration.thresholds.size() == targets && calibration.widths.empty() &&
           !calibration.has_rules();
  }

  void describe(const ModelState& model, const std::optional<Calibration>& calibration,
                const ExportOptions& /*options*/, const Instruct& instruct,
                nlohmann::json& rules) const override {
    const std::vector<double> thresholds =
        calibration ? calibration->thresholds : std::vector(model.targets.names.size(), 0.5);
    rules["thresholds"] = thresholds;
    instruct("labels", "each applies above its probability: " +
                           printable(fmt::format("{:.3g}", fmt::join(thresholds, ", "))));
  }
};

struct LabelTraining final : TaskTraining {
  /// The score is the largest |truth − probability| among the labels.
  std::vector<double> audit(const ModelState& /*model*/, const Dataset::Impl& /*data*/,
                            const JudgedFold& fold, double /*temperature*/,
                            std::span<Suspect> suspects) const override {
    std::vector<double> scores(fold.images.size());
    for (std::size_t i = 0; i < scores.size(); ++i) {
      Suspect& sample = suspects[fold.images[i]];
      sample.likely_targets.clear();
      for (std::size_t c = 0; const float p : fold.predictions[i].probabilities) {
        scores[i] = std::max<double>(scores[i], std::abs(sample.targets[c++] - p));
        sample.likely_targets.push_back(p > 0.5F ? 1 : 0);
      }
    }
    return scores;
  }
};

}  // namespace

const TaskCalibration& multi_label_calibration = LabelCalibration();
const TaskTraining& multi_label_training = LabelTraining();

}  // namespace convlet
