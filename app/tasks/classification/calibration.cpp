// Temperature scaling (Guo et al., 2017) and split conformal prediction.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "app/analysis/calibration.h"
#include "app/datasets/split.h"
#include "app/inference/sampler.h"
#include "app/tasks/classification/classification.h"
#include "app/tasks/classification/metrics.h"
#include "app/tasks/fitting.h"
#include "model/pass_statistics.h"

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

struct Half {
  std::span<Prediction> predictions;
  std::span<const int> labels;

  /// With no errors, the best temperature would be 0, so 1 is kept.
  double best_temperature() const {
    return assess(predictions, labels, false).accuracy < 1 ? fit_temperature(predictions, labels)
                                                           : 1;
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

struct ClassCalibration final : TaskCalibration {
  void fit(ModelState& /*model*/, const CalibrationData& all,
           CalibrateResult& result) const override {
    all.warn_if_coverage_is_noisy(0.5);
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
    result.before = assess(second.predictions, second.labels, all.wanted.confusion_matrix);
    for (Prediction& prediction : second.predictions) apply(calibration, prediction);
    calibration.threshold =
        fit_threshold(second.predictions, second.labels, all.wanted.coverage, cluster_size);
    result.after = assess(second.predictions, second.labels, all.wanted.confusion_matrix);
    if (conformal_rank(second.labels.size(), all.wanted.coverage, cluster_size) >
        second.labels.size())
      warn(all.options,
           fmt::format("{} are too few for a coverage of {}, so every prediction set will "
                       "hold every class; calibrate on at least {:.0f}",
                       all.count_text(), all.wanted.coverage,
                       2 * clusters_for(all.wanted.coverage)));
  }

  /// Tempers the probabilities and fills the prediction set, which always has the predicted class.
  void apply(const Calibration& calibration, Prediction& prediction) const override {
    const std::vector<double> p = tempered(prediction.probabilities, calibration.temperature);
    prediction.probabilities.assign(p.begin(), p.end());
    prediction.confidence = prediction.probabilities[prediction.class_index];
    prediction.entropy = entropy(p);

    prediction.prediction_set.clear();
    for (int c = 0; c < std::ssize(p); ++c)
      if (c == prediction.class_index || nonconformity(prediction, c) <= calibration.threshold)
        prediction.prediction_set.push_back(c);
    std::ranges::stable_sort(prediction.prediction_set, std::greater{},
                             [&](int c) { return p[c]; });
  }

  std::optional<double> target_coverage(const Calibration* calibration) const override {
    return calibration != nullptr ? std::optional(calibration->coverage) : std::nullopt;
  }

  bool suits(const Calibration& calibration, std::size_t /*targets*/) const override {
    return calibration.thresholds.empty() && calibration.widths.empty();
  }

  void describe(const ModelState& /*model*/, const std::optional<Calibration>& calibration,
                const ExportOptions& /*options*/, const Instruct& instruct,
                nlohmann::json& rules) const override {
    if (!calibration) return;
    const double temperature = calibration->mc_samples > 0 ? calibration->temperature : 1;
    rules = {{"temperature", temperature},
             {"coverage", calibration->coverage},
             {"min_probability", 1 - calibration->threshold}};
    if (temperature != 1)
      instruct("then", fmt::format("take softmax(log(mean) / {:.3f})", temperature));
    instruct("sets", fmt::format("for {:g}% coverage, take the most probable class, and any with a "
                                 "probability from {:.4g} up",
                                 100 * calibration->coverage, 1 - calibration->threshold));
  }
};

}  // namespace

const TaskCalibration& classification_calibration = ClassCalibration();

// NLL is convex in 1 / temperature, so bisection finds the zero of its slope:
// Σ (q − one-hot)·log p. The prior adds the slope of (log T − log median)² / 2σ².
double fit_temperature(std::span<const Prediction> predictions, std::span<const int> labels,
                       TemperaturePrior prior) {
  double low = 0.01;
  double high = 100;
  while (high / low > 1 + 1e-7) {
    const double middle = std::sqrt(low * high);
    double slope = -middle * std::log(middle / prior.median) / std::pow(prior.log_deviation, 2);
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

}  // namespace convlet
