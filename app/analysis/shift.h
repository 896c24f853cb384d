// Evaluates a model on corrupted copies of the images.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "app/inference/sampler.h"
#include "convlet/evaluate.h"

namespace convlet {

/// `clean` has finished assessing the images as they are, and gave `clean_metrics`.
std::vector<ShiftResult> evaluate_under_shift(Sampler& sampler, const Selection& images,
                                              const Answers& answers, const Assessor& clean,
                                              const std::vector<Metric>& clean_metrics);

/// The few metrics of a result that tables and plots show. The first is the task's main one.
std::vector<Metric> shown_metrics(const ShiftResult& result);

/// A sentence on whether the uncertainty rises where the model gets worse.
std::string shift_verdict(std::span<const ShiftResult> results);

}  // namespace convlet
