// Fits the thresholds that turn probabilities into decisions. See docs/reference/decisions.md.
#pragma once

#include <vector>

#include "app/analysis/calibration.h"

namespace convlet {

/// Fails if an option does not suit these classes, or lacks another that it needs.
void check_class_rules(const ModelState& model, const CalibrateOptions& wanted);

/// The conformal quantile of 1 − p(label), or 1 if the samples are too few for the coverage.
double fit_set_threshold(const CalibrationData& data);
/// The same within each class (Mondrian conformal prediction).
std::vector<double> fit_class_thresholds(const CalibrationData& data, const TargetNames& classes);

/// The threshold is the conformal quantile of the scores of the positive samples for a sensitivity,
/// or of the negative ones for a specificity. Fails if there are too few.
OperatingPoint fit_operating_point(const CalibrationData& data, const TargetNames& classes);

Referral fit_class_referral(const CalibrationData& data, double max_error);

/// Sets the predicted class, its confidence, the prediction set and whether to abstain.
void decide(const Calibration& calibration, Prediction& prediction);

/// The classes whose coverage is well below that which was asked for, the lowest first.
std::vector<int> short_classes(const CalibrationData& data, std::span<const ClassMetrics> classes);

}  // namespace convlet
