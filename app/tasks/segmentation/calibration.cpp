// One temperature for all pixels. It changes no mask, but the confidence and the entropy.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "app/analysis/calibration.h"
#include "app/tasks/fitting.h"
#include "app/tasks/segmentation/metrics.h"
#include "app/tasks/segmentation/segmentation.h"
#include "app/tasks/temperature_scaling.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

/// With no errors among the pixels, the best temperature would be 0, so 1 is kept.
double temperature_for(std::span<const Prediction> images) {
  std::vector<std::vector<float>> rows;
  std::vector<int> labels;
  bool any_wrong = false;
  for (const Prediction& image : images) {
    const MaskScores& scores = *image.mask.scores;
    for (auto row = scores.sample_probabilities.begin(); const int label : scores.sample_labels) {
      const std::vector<float>& p = rows.emplace_back(row, row + std::ssize(scores.classes));
      row += std::ssize(p);
      labels.push_back(label);
      any_wrong = any_wrong || p[label] < std::ranges::max(p);
    }
  }
  const auto row_of = [&](std::size_t i) { return std::span<const float>(rows[i]); };
  return any_wrong ? fit_temperature(row_of, labels) : 1;
}

struct MaskCalibration final : TaskCalibration {
  void check(const ModelState& model, const CalibrateOptions& wanted) const override {
    TaskCalibration::check(model, wanted);
    if (wanted.coverage != CalibrateOptions{}.coverage)
      model.refuse_if_per_pixel(option("coverage").text());
  }

  void fit(ModelState& model, const CalibrationData& all, CalibrateResult& result) const override {
    result.temperature_images = all.predictions.size();
    result.before = model.task().assess(all.predictions, all.answers);
    result.calibration.temperature = temperature_for(all.predictions);

    // The temperature acts on each pixel, so the images are predicted again.
    ModelState calibrated = model;
    calibrated.fitted = {.calibration = result.calibration};
    PredictOptions options = all.options;
    options.mc_samples = result.calibration.mc_samples;
    options.use_calibration = true;
    Sampler sampler({&calibrated}, options);
    std::ranges::move(sampler.run(all.samples.feed(), sampler.mc_samples()).predictions,
                      all.predictions.begin());
    result.with_rules = result.after = model.task().assess(all.predictions, all.answers);
  }

  /// predict_tiles has applied it.
  void apply(const Calibration& /*calibration*/, Prediction& /*prediction*/) const override {}

  std::optional<double> target_coverage(const Calibration* /*calibration*/) const override {
    return std::nullopt;
  }
  const char* tuned_metric() const override { return "loss"; }

  bool suits(const Calibration& calibration, std::size_t /*classes*/) const override {
    return calibration.thresholds.empty() && calibration.widths.empty() && !calibration.has_rules();
  }

  void describe(const ModelState& /*model*/, const std::optional<Calibration>& calibration,
                const ExportOptions& /*options*/, const Instruct& instruct,
                nlohmann::json& rules) const override {
    if (!calibration || calibration->mc_samples == 0) return;  // the graph then has the temperature
    rules["temperature"] = calibration->temperature;
    instruct("then", fmt::format("take softmax(log(mean) / {:.3f}) at each pixel",
                                 calibration->temperature));
  }
};

}  // namespace

const TaskCalibration& segmentation_calibration = MaskCalibration();

}  // namespace convlet
