// The distributions that confidence intervals and tests need.
#pragma once

#include <span>
#include <utility>

namespace convlet {

/// The 97.5% quantile of the standard normal distribution.
constexpr double normal_975 = 1.959964;

/// The same quantile of Student's t, by the Cornish–Fisher series (Abramowitz and Stegun, 26.7.5).
double student_975(double degrees_of_freedom);

/// Wilson's 95% interval for a share that was measured on `trials` independent samples.
std::pair<double, double> wilson_interval(double share, double trials);

/// The exact binomial p-value for the hypothesis that the true share is at least `bound`, which
/// lies between 0 and 1. The trials are rounded down, and between whole numbers of hits it is
/// linear.
double binomial_p_value(double share, double trials, double bound);

/// The value at a fractional index from 0 to size − 1, by linear interpolation.
double interpolate(std::span<const double> sorted, double index);

}  // namespace convlet
