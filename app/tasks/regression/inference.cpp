#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "app/inference/pass_belief.h"
#include "app/tasks/inference.h"
#include "app/tasks/regression/noise.h"
#include "app/tasks/regression/regression.h"
#include "app/tasks/running_moments.h"

namespace convlet {
namespace {

class NumberStatistics final : public SampleStatistics {
 public:
  /// With `truth`, the summary has its log-likelihood.
  NumberStatistics(std::size_t targets, std::span<const float> truth)
      : targets_(targets), truth_(truth) {}

  void add(std::span<const float> gaussians) override {
    double log_of_pass = 0;
    for (std::size_t c = 0; c < targets_.size(); ++c) {
      const double mean = gaussians[2 * c], noise = gaussians[2 * c + 1];
      targets_[c].mean.add(mean);
      targets_[c].noise_squares += noise * noise;
      if (!truth_.empty()) log_of_pass += log_density(truth_[c], mean, noise);
    }
    const auto [low, high] = std::pair<double, double>(std::minmax(log_of_pass, log_density_sum_));
    log_density_sum_ = passes() == 1 ? log_of_pass : high + std::log1p(std::exp(low - high));
  }

  Prediction summary() const override {
    Prediction all;
    for (const Sums& target : targets_) {
      const double epistemic = std::sqrt(target.mean.variance());
      const double aleatoric = std::sqrt(target.noise_squares / passes());
      const double deviation = std::hypot(epistemic, aleatoric);
      all.estimates.push_back({target.mean.mean, deviation, epistemic, aleatoric});
      // These two approximate the mixture of the passes by a single Gaussian.
      all.entropy += std::log(deviation * std::sqrt(2 * std::numbers::pi * std::numbers::e));
      all.mutual_information += std::log(deviation / aleatoric);
    }
    all.standard_deviation = geometric_mean_std(all.estimates);
    if (!truth_.empty()) all.log_likelihood = log_density_sum_ - std::log(passes());
    apply_widths({}, all);
    return all;
  }

 private:
  struct Sums {
    RunningMoments mean;
    double noise_squares = 0;
  };

  int passes() const { return targets_[0].mean.count; }

  std::vector<Sums> targets_;
  std::span<const float> truth_;
  double log_density_sum_ = 0;  // log Σ over passes of the density of the truth
};

/// Gives each outcome one value of a target, drawn from the mixture that the outcome believes in.
void draw_number(PassBelief& belief, std::span<const float> sample, std::size_t target) {
  constexpr std::size_t draws = 200;
  const std::size_t passes = belief.passes(), outcomes = belief.chances().size();
  const auto gaussian = [&](std::size_t t) {
    return sample.subspan(t * (sample.size() / passes) + 2 * target, 2);
  };
  std::vector<double> numbers(draws);
  for (std::size_t m = 0; m < draws; ++m) {
    std::size_t t = 0;
    for (double left = belief.uniform();
         t + 1 < passes && (left -= belief.weight(m % outcomes, t)) > 0;)
      ++t;
    const double radius = std::sqrt(-2 * std::log(1 - belief.uniform()));  // Box–Muller
    numbers[m] = gaussian(t)[0] +
                 gaussian(t)[1] * radius * std::cos(2 * std::numbers::pi * belief.uniform());
  }
  belief.replace(std::vector(draws, 1.0 / draws), [&](std::size_t m, std::size_t t) {
    return belief.weight(m % outcomes, t) *
           std::exp(log_density(numbers[m], gaussian(t)[0], gaussian(t)[1]));
  });
}

struct NumberInference final : RowInference {
  std::unique_ptr<SampleStatistics> statistics(std::size_t targets,
                                               std::span<const float> truth) const override {
    return std::make_unique<NumberStatistics>(targets, truth);
  }

  /// A decoded row has each target's mean and then its noise, in the target's own units.
  std::span<const float> decode(const ModelState& member, std::span<const float> rows,
                                std::vector<float>& scratch) const override {
    const auto& [mean, deviation] = target_scale(member);
    const std::vector<NoiseFit>& fits = Noise::in(member.fitted).fits;
    scratch.clear();
    for (; !rows.empty(); rows = rows.subspan(2 * mean.size()))
      for (std::size_t c = 0; c < mean.size(); ++c) {
        const NoiseFit corrected = fits.empty() ? NoiseFit{} : fits[c];
        scratch.push_back(static_cast<float>(mean[c] + deviation[c] * rows[c]));
        scratch.push_back(
            static_cast<float>(corrected(deviation[c] * noise_of(rows[mean.size() + c]))));
      }
    return scratch;
  }

  std::vector<Measure> measures(int passes) const override {
    if (passes == 1) return {Measure::standard_deviation};
    return {Measure::standard_deviation, Measure::epistemic_std, Measure::mutual_information};
  }

  double answer_as_number(const Prediction& prediction) const override {
    return prediction.estimates[0].mean;
  }

  /// The map shows what moves the prediction away from the training mean.
  float heat_direction(const ModelState& model, const Prediction& prediction,
                       int target) const override {
    return prediction.estimates[target].mean < target_scale(model).mean[target] ? -1 : 1;
  }

  std::string warning(const ModelState& model) const override {
    if (Noise::in(model.fitted).is_known) return {};
    return fmt::format(
        "{} was imported with only its means, so its std and intervals mean nothing yet; calibrate "
        "or fine-tune it",
        model.name);
  }

  /// Each target counts as an independent Gaussian: ½·log(1 + epistemic variance / noise variance).
  double information(const PassBelief& belief, std::span<const float> sample) const override {
    const std::size_t width = sample.size() / belief.passes();
    std::vector<float> means(belief.chances().size()), squares(means.size()), noises(means.size());
    double sum = 0;
    for (std::size_t c = 0; c < width; c += 2) {
      // Standardized by the first pass, so that float32 is precise enough.
      const auto mean = [&](std::size_t t) {
        return (sample[t * width + c] - sample[c]) / sample[c + 1];
      };
      belief.expect(mean, means);
      belief.expect([&](std::size_t t) { return mean(t) * mean(t); }, squares);
      belief.expect(
          [&](std::size_t t) { return std::pow(sample[t * width + c + 1] / sample[c + 1], 2); },
          noises);
      for (std::size_t m = 0; m < means.size(); ++m) {
        const float variance = std::max(0.0F, squares[m] - means[m] * means[m]);
        sum += belief.chances()[m] *
               (std::log1p(variance / std::max(noises[m], PassBelief::min_weight)) / 2);
      }
    }
    return sum;
  }

  void observe(PassBelief& belief, std::span<const float> sample) const override {
    const std::size_t width = sample.size() / belief.passes();
    for (std::size_t c = 0; c < width / 2; ++c) draw_number(belief, sample, c);
  }

  std::size_t max_candidates() const override { return 1000; }
};

}  // namespace

const TaskInference& regression_inference = NumberInference();

}  // namespace convlet
