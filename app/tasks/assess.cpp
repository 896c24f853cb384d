// The functions of convlet/evaluate.h that serve more than one task.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "convlet/evaluate.h"
#include "runtime/system/fail.h"

namespace convlet {

OodMetrics separation(std::span<const Prediction> familiar, std::span<const Prediction> unfamiliar,
                      Measure measure) {
  if (familiar.empty() || unfamiliar.empty())
    fail("there are {} familiar and {} unfamiliar images; give at least one of each",
         familiar.size(), unfamiliar.size());
  std::vector<double> known(familiar.size());
  for (std::size_t i = 0; i < known.size(); ++i) known[i] = uncertainty(familiar[i], measure);
  std::ranges::sort(known);
  const double limit = known[(95 * known.size() + 99) / 100 - 1];
  double wins = 0;
  double passed = 0;
  for (const Prediction& prediction : unfamiliar) {
    const double value = uncertainty(prediction, measure);
    const auto [first_tie, after_ties] = std::equal_range(known.begin(), known.end(), value);
    wins += (first_tie - known.begin()) + (after_ties - first_tie) / 2.0;
    passed += value <= limit ? 1 : 0;
  }
  return {wins / known.size() / unfamiliar.size(), passed / unfamiliar.size()};
}

std::string format_metric(double value, bool is_share) {
  if (std::isnan(value)) return "n/a";
  if (is_share) return fmt::format("{:.2f}%", 100 * value);
  const bool is_large = std::abs(value) >= 1000 && std::abs(value) < 1e12;
  return is_large ? fmt::format("{:.0f}", value) : fmt::format("{:#.4g}", value);
}

std::string Metric::interval_text() const {
  if (!interval) return {};
  return format_metric(interval->first, is_share) + " to " +
         format_metric(interval->second, is_share);
}

const Metric* find_metric(std::span<const Metric> metrics, std::string_view key) {
  const auto found = std::ranges::find(metrics, key, &Metric::key);
  return found == metrics.end() ? nullptr : &*found;
}

double Assessment::value_of(std::string_view key) const {
  const Metric* found = find_metric(headline, key);
  return found != nullptr ? found->value : NAN;
}

std::string format_metrics(std::span<const Metric> metrics) {
  std::vector<std::string> parts;
  for (const Metric& one : metrics) parts.push_back(one.title + " " + one.text());
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace convlet
