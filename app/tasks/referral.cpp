#include "app/tasks/referral.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "app/datasets/split.h"
#include "app/record/output_formats.h"
#include "app/tasks/running_moments.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

constexpr double accepted_risk = 0.05;
constexpr std::size_t candidate_rules = 50;
constexpr std::array starting_shares{0.2, 0.5};

struct CandidateRule {
  double answered;
  double max_uncertainty;
  AnsweredErrors errors;
};

std::vector<CandidateRule> candidates_in(const RiskCoverage& ranked, const Selection& samples) {
  std::vector<CandidateRule> rules;
  std::unordered_map<int, double> cluster_sizes;
  double squared_sizes = 0;
  RunningMoments errors;
  std::size_t step = 0;
  for (const RiskCoverage::Sample& sample : ranked.samples()) {
    errors.add(sample.error);
    squared_sizes += 2 * cluster_sizes[samples.cluster_of(samples.indices[sample.position])]++ + 1;
    const std::size_t reached = errors.count * candidate_rules / samples.size();
    if (!sample.ends_tie || reached == step) continue;
    step = reached;
    const double count = errors.count;
    rules.push_back({count / samples.size(),
                     sample.uncertainty,
                     {errors.mean, errors.variance(), count * count / squared_sizes}});
  }
  return rules;
}

/// Null if none passes. The tests count each sample `copies` times.
const CandidateRule* last_to_pass(std::span<const CandidateRule> rules, const ErrorTest& test,
                                  double max_error, double copies = 1) {
  const CandidateRule* best = nullptr;
  std::size_t starts = 0;
  double risk = 0;
  for (const CandidateRule& rule : rules) {
    const auto [mean, variance, count] = rule.errors;
    const std::size_t due =
        std::ranges::upper_bound(starting_shares, rule.answered) - starting_shares.begin();
    // A sequence waits until it has enough samples to pass if they had no errors.
    if (const double added = accepted_risk * (due - starts) / starting_shares.size();
        added > 0 && test.p_value({0, 0, count * copies}, max_error) <= added) {
      risk += added;
      starts = due;
    }
    if (risk > 0 && test.p_value({mean, variance, count * copies}, max_error) <= risk)
      best = &rule;
    else
      risk = 0;
  }
  return best;
}

}  // namespace

Referral fit_referral(const RiskCoverage& ranked, const ErrorTest& test, double max_error,
                      const CalibrationData& data) {
  const std::vector<CandidateRule> rules = candidates_in(ranked, data.samples);
  if (const CandidateRule* rule = last_to_pass(rules, test, max_error))
    return {max_error, rule->max_uncertainty, rule->answered};

  const std::string bound = format_metric(max_error, test.is_share);
  const std::size_t count = ClusterSizes(data.samples).count;
  constexpr std::size_t most_samples = 1'000'000;
  for (std::size_t needed = count + 1; needed < most_samples + 10 * count;
       needed += 1 + needed / 100)
    if (last_to_pass(rules, test, max_error, 1.0 * needed / count) != nullptr)
      fail(
          "{} are too few to promise an error of at most {}; with errors like theirs it would take "
          "about {}, so {}, or raise {}",
          data.count_text(), bound, with_commas(needed), data.how_to_get_more(),
          option("max_error"));

  const CandidateRule& first =
      *std::ranges::lower_bound(rules, starting_shares[0], {}, &CandidateRule::answered);
  fail(
      "an error of at most {} cannot be promised: even the surest {:.0f}% of the {} {} have {}, so "
      "more samples like them would not help; raise {}, or train a better model",
      bound, 100 * first.answered, with_commas(data.samples.size()), data.samples_are,
      format_metric(first.errors.mean, test.is_share), option("max_error"));
}

}  // namespace convlet
