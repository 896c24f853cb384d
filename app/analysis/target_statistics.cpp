#include "app/analysis/target_statistics.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace convlet {

double binary_entropy(double probability) {
  return entropy(std::array{probability, 1 - probability});
}

void LabelStatistics::add(std::span<const float> probabilities) {
  for (std::size_t c = 0; c < labels_.size(); ++c) {
    labels_[c].probability.add(probabilities[c]);
    labels_[c].entropy += binary_entropy(probabilities[c]);
    labels_[c].votes += probabilities[c] > 0.5F ? 1 : 0;
  }
}

Prediction LabelStatistics::summary() const {
  Prediction all;
  all.confidence = 1;
  for (const Sums& label : labels_) {
    const double p = label.probability.mean;
    const LabelDoubt doubt{std::sqrt(label.probability.variance()), binary_entropy(p),
                           std::max(0.0, binary_entropy(p) - label.entropy / passes())};
    all.probabilities.push_back(static_cast<float>(p));
    all.label_doubts.push_back(doubt);
    all.confidence *= std::max(p, 1 - p);
    all.entropy += doubt.entropy;
    all.mutual_information += doubt.mutual_information;
    all.standard_deviation = std::max(all.standard_deviation, doubt.standard_deviation);
    all.variation_ratio = std::max(all.variation_ratio,
                                   1.0 * std::min(label.votes, passes() - label.votes) / passes());
  }
  all.class_index =
      static_cast<int>(std::ranges::max_element(all.probabilities) - all.probabilities.begin());
  apply_thresholds({}, all);
  return all;
}

void NumberStatistics::add(std::span<const float> gaussians) {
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

Prediction NumberStatistics::summary() const {
  Prediction all;
  double log_deviations = 0;
  for (const Sums& target : targets_) {
    const double epistemic = std::sqrt(target.mean.variance());
    const double aleatoric = std::sqrt(target.noise_squares / passes());
    const double deviation = std::hypot(epistemic, aleatoric);
    all.estimates.push_back({target.mean.mean, deviation, epistemic, aleatoric});
    log_deviations += std::log(deviation);
    // These two take the mixture of the passes for one Gaussian.
    all.entropy += std::log(deviation * std::sqrt(2 * std::numbers::pi * std::numbers::e));
    all.mutual_information += std::log(deviation / aleatoric);
  }
  all.standard_deviation = std::exp(log_deviations / targets_.size());
  if (!truth_.empty()) all.log_likelihood = log_density_sum_ - std::log(passes());
  apply_widths({}, all);
  return all;
}

SampleStatistics::SampleStatistics(const ModelState& model, std::span<const float> truth) {
  const std::size_t count = model.classes.names.size();
  switch (model.kind()) {
    case ObjectiveKind::classification: sums_ = PassStatistics(count); break;
    case ObjectiveKind::multi_label: sums_ = LabelStatistics(count); break;
    case ObjectiveKind::regression: sums_ = NumberStatistics(count, truth); break;
  }
}

std::span<const float> SampleStatistics::add(const ModelState& member, std::span<const float> row,
                                             std::vector<float>& scratch) {
  const auto& [mean, deviation] = member.target_scale;
  scratch.clear();
  for (std::size_t c = 0; c < mean.size(); ++c) {
    const NoiseFit corrected =
        member.fitted.noise_fits.empty() ? NoiseFit{} : member.fitted.noise_fits[c];
    scratch.push_back(static_cast<float>(mean[c] + deviation[c] * row[c]));
    scratch.push_back(static_cast<float>(corrected(deviation[c] * noise_of(row[mean.size() + c]))));
  }
  if (!scratch.empty()) row = scratch;
  add(row);
  return row;
}

void SampleStatistics::add(std::span<const float> row) {
  std::visit([&](auto& sums) { sums.add(row); }, sums_);
}

int SampleStatistics::passes() const {
  return std::visit([](const auto& sums) { return sums.passes(); }, sums_);
}

Prediction SampleStatistics::summary() const {
  if (const auto* labels = std::get_if<LabelStatistics>(&sums_)) return labels->summary();
  if (const auto* numbers = std::get_if<NumberStatistics>(&sums_)) return numbers->summary();
  ClassUncertainty found = std::get<PassStatistics>(sums_).summary();
  return {.input = {},
          .class_index = found.class_index,
          .probabilities = std::move(found.probabilities),
          .confidence = found.confidence,
          .standard_deviation = found.standard_deviation,
          .entropy = found.entropy,
          .mutual_information = found.mutual_information,
          .variation_ratio = found.variation_ratio,
          .prediction_set = {}};
}

std::string targets_text(const ModelState& model, std::span<const float> targets) {
  std::vector<std::string> parts;
  for (std::size_t c = 0; c < targets.size(); ++c)
    if (model.kind() == ObjectiveKind::regression)
      parts.push_back(fmt::format("{}", targets[c]));
    else if (targets[c] > 0.5F)
      parts.push_back(model.classes.names[c]);
  return fmt::format("{}", fmt::join(parts, "|"));
}

std::string prediction_text(const ModelState& model, const Prediction& prediction) {
  std::vector<std::string> parts;
  parts.reserve(prediction.labels.size() + prediction.estimates.size());
  for (const int c : prediction.labels) parts.push_back(model.classes.names[c]);
  for (const Estimate& one : prediction.estimates)
    parts.push_back(format_metric(one.mean) + " ± " + format_metric(one.standard_deviation));
  return parts.empty() ? "no label" : fmt::format("{}", fmt::join(parts, "|"));
}

void apply_thresholds(std::span<const double> thresholds, Prediction& prediction) {
  prediction.labels.clear();
  for (int c = 0; c < std::ssize(prediction.probabilities); ++c)
    if (prediction.probabilities[c] > (thresholds.empty() ? 0.5 : thresholds[c]))
      prediction.labels.push_back(c);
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
