#include "app/tasks/regression/noise.h"

#include <algorithm>

#include "app/tasks/distributions.h"
#include "app/tasks/regression/metrics.h"

namespace convlet {
namespace {

struct Squares {
  double error;
  double noise;
};

/// A grid search over the floor's variance, from 1/16 to 64 times the median noise variance.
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

/// The half-width of a 90% interval if the noise was estimated from `clusters` samples: Student's t
/// with clusters − 1 degrees of freedom, by the Cornish–Fisher series (Abramowitz and
/// Stegun, 26.7.5).
double width_for_noise_from(double clusters) {
  const double v = std::max(clusters - 1, 1.0);
  return 1.6448536 + (1.52377 + (1.42020 + (0.98300 + 0.43388 / v) / v) / v) / v;
}

}  // namespace

const Noise& Noise::in(const Fitted& fitted) {
  static const Noise none;
  const auto* noise = std::any_cast<Noise>(&fitted.task_state);
  return noise != nullptr ? *noise : none;
}

Noise& Noise::edit(Fitted& fitted) {
  if (!fitted.task_state.has_value()) fitted.task_state = Noise{};
  return std::any_cast<Noise&>(fitted.task_state);
}

Noise Noise::fit(std::span<const Prediction> predictions, std::span<const float> truth,
                 double clusters) {
  Noise noise{fit_noise(predictions, truth)};
  noise.widths.fill(std::vector(noise.fits.size(), width_for_noise_from(clusters)));
  return noise;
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

double geometric_mean_std(std::span<const Estimate> estimates) {
  double sum_of_logs = 0;
  for (const Estimate& one : estimates) sum_of_logs += std::log(one.standard_deviation);
  return std::exp(sum_of_logs / estimates.size());
}

void apply_noise(std::span<const NoiseFit> fits, Prediction& prediction) {
  for (std::size_t c = 0; Estimate & estimate : prediction.estimates) {
    estimate.aleatoric_std = fits[c++](estimate.aleatoric_std);
    estimate.standard_deviation = std::hypot(estimate.epistemic_std, estimate.aleatoric_std);
  }
  prediction.standard_deviation = geometric_mean_std(prediction.estimates);
  prediction.log_likelihood.reset();
  apply_widths({}, prediction);
}

std::vector<double> fit_widths(std::span<const Prediction> predictions,
                               std::span<const float> truth, double coverage, double cluster_size) {
  std::vector<double> widths;
  const auto count = static_cast<double>(predictions.size());
  // Interpolates between ranks. With 28 samples, rounding up would give 93% coverage for 90%.
  const double place = std::clamp((count + cluster_size) * coverage, 1.0, count) - 1;
  for (std::size_t c = 0; c < predictions[0].estimates.size(); ++c) {
    const double width = interpolate(sorted_z_scores(predictions, truth, c), place);
    widths.push_back(width * (1 + 1e-9));  // so that rounding leaves that sample inside
  }
  return widths;
}

void apply_widths(std::span<const double> widths, Prediction& prediction) {
  constexpr double gaussian_90 = 1.6448536269514722;
  for (std::size_t c = 0; Estimate & estimate : prediction.estimates) {
    const double reach = (widths.empty() ? gaussian_90 : widths[c++]) * estimate.standard_deviation;
    estimate.lower = estimate.mean - reach;
    estimate.upper = estimate.mean + reach;
  }
}

}  // namespace convlet
