#include "app/analysis/target_calibration.h"

#include <algorithm>
#include <cmath>

#include "app/analysis/target_statistics.h"
#include "app/tasks/multi_label/metrics.h"
#include "app/tasks/regression/metrics.h"

namespace convlet {
namespace {

struct Squares {
  double error;
  double noise;
};

/// Tries floors from a small share of the median noise to so much that all samples get the same.
NoiseFit most_likely_fit(std::vector<Squares> samples) {
  std::ranges::sort(samples, {}, &Squares::noise);
  const double median = samples[samples.size() / 2].noise;
  NoiseFit best;
  double least_loss = INFINITY;
  for (int power = -4; power <= 6; ++power) {
    const double floor = std::ldexp(median, power);
    double factor = 1e-12, loss = 0;  // the best factor makes the mean of error² / variance one
    for (const Squares& one : samples) factor += one.error / (one.noise + floor) / samples.size();
    for (const Squares& one : samples) loss += std::log(factor * (one.noise + floor));
    if (loss >= least_loss) continue;
    least_loss = loss;
    best = {std::sqrt(factor), std::sqrt(factor * floor)};
  }
  return best;
}

}  // namespace

std::vector<double> fit_thresholds(std::span<const Prediction> predictions,
                                   std::span<const float> marks) {
  std::vector<double> thresholds(predictions[0].probabilities.size(), 0.5);
  for (std::size_t c = 0; c < thresholds.size(); ++c) {
    const std::vector<Cut> cuts = cuts_of(predictions, marks, c);
    const auto f1 = [marked = cuts.back().right](const Cut& cut) {
      return 2 * cut.right / (marked + cut.taken);
    };
    const auto above_half = std::ranges::count_if(
        predictions, [&](const Prediction& one) { return one.probabilities[c] > 0.5F; });
    const auto at_half = std::ranges::find(cuts, static_cast<double>(above_half), &Cut::taken);
    const Cut best = std::ranges::max(cuts, {}, f1);
    if (f1(best) > (at_half == cuts.end() ? 0 : f1(*at_half))) thresholds[c] = best.threshold;
  }
  return thresholds;
}

std::vector<double> fit_widths(std::span<const Prediction> predictions,
                               std::span<const float> truth, double coverage, double cluster_size) {
  std::vector<double> widths;
  const auto count = static_cast<double>(predictions.size());
  // Between two ranks it interpolates: rounding up would make 90% of 28 samples cover 93%.
  const double place = std::clamp((count + cluster_size) * coverage, 1.0, count) - 1;
  for (std::size_t c = 0; c < predictions[0].estimates.size(); ++c) {
    const std::vector<double> scores = sorted_z_scores(predictions, truth, c);
    const double width =
        std::lerp(scores[static_cast<std::size_t>(std::floor(place))],
                  scores[static_cast<std::size_t>(std::ceil(place))], place - std::floor(place));
    widths.push_back(width * (1 + 1e-9));  // so that rounding leaves that sample inside
  }
  return widths;
}

std::vector<NoiseFit> fit_noise(std::span<const Prediction> predictions,
                                std::span<const float> truth) {
  std::vector<NoiseFit> fits(predictions[0].estimates.size());
  for (std::size_t c = 0; c < fits.size(); ++c) {
    std::vector<Squares> samples;
    samples.reserve(predictions.size());
    for (const Prediction& prediction : predictions) {
      const Estimate& estimate = prediction.estimates[c];
      samples.push_back({std::pow(truth[samples.size() * fits.size() + c] - estimate.mean, 2),
                         std::pow(estimate.aleatoric_std, 2)});
    }
    fits[c] = most_likely_fit(std::move(samples));
  }
  return fits;
}

// The Cornish–Fisher series (Abramowitz and Stegun, 26.7.5), at z = 1.645.
double width_for_noise_from(double clusters) {
  const double v = std::max(clusters - 1, 1.0);
  return 1.6448536 + (1.52377 + (1.42020 + (0.98300 + 0.43388 / v) / v) / v) / v;
}

void apply_noise(std::span<const NoiseFit> fits, Prediction& prediction) {
  for (std::size_t c = 0; Estimate & estimate : prediction.estimates) {
    estimate.aleatoric_std = fits[c++](estimate.aleatoric_std);
    estimate.standard_deviation = std::hypot(estimate.epistemic_std, estimate.aleatoric_std);
  }
  prediction.log_likelihood.reset();
  apply_widths({}, prediction);
}

}  // namespace convlet
