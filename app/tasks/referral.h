// Chooses when to abstain, by Learn then Test (Angelopoulos et al., 2021).
//
// The candidate rules answer the surest 2%, 4% and so on of the samples. Each is tested for the
// hypothesis that its error exceeds the bound, in that order, and a sequence of tests stops at its
// first failure. A sequence that starts with few samples fails by chance, and one that starts with
// many may start too late. So one starts at 20% and one at 50%, each with half of the 5% risk. If
// the first reaches the second, they go on with the whole risk (Wiens's fallback procedure).
#pragma once

#include "app/analysis/calibration.h"
#include "app/tasks/risk_coverage.h"

namespace convlet {

/// The errors of the samples that a rule answers.
struct AnsweredErrors {
  double mean = 0;
  double variance = 0;
  double count = 0;  // of independent samples: ClusterSizes::effective_count
};

/// What a task supplies to fit a referral rule.
struct ErrorTest {
  /// The p-value for the hypothesis that the true mean error is above `max_error`.
  double (*p_value)(const AnsweredErrors& errors, double max_error);
  bool is_share;  // true if each error is 0 or 1
};

/// The rule that answers the most. If none passes, fails with the number of samples that it takes.
Referral fit_referral(const RiskCoverage& ranked, const ErrorTest& test, double max_error,
                      const CalibrationData& data);

/// `measure` is the one that the samples were ranked by.
inline bool abstains(const Calibration& calibration, const Prediction& prediction,
                     Measure measure) {
  return calibration.referral &&
         uncertainty(prediction, measure) > calibration.referral->max_uncertainty;
}

}  // namespace convlet
