#pragma once

#include <span>
#include <vector>

#include "convlet/evaluate.h"

namespace convlet {

/// A probability that underflowed must not make a mean infinite.
double log_probability(float probability);

/// Element k is the share of errors among the k + 1 most confident predictions.
std::vector<double> risk_by_coverage(std::span<const Prediction> predictions,
                                     std::span<const int> labels);

SetMetrics set_metrics(std::span<const Prediction> predictions, std::span<const int> labels);

/// Whether `these` are right more often than `those` by three standard errors (McNemar's test).
bool clearly_more_accurate(std::span<const Prediction> these, std::span<const Prediction> those,
                           std::span<const int> labels);

}  // namespace convlet
