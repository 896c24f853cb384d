// Temperature scaling (Guo et al., 2017) and split conformal prediction.
#pragma once

#include <span>

#include "app/model/model_state.h"
#include "convlet/calibrate.h"

namespace convlet {

CalibrateResult calibrate(ModelState& model, const Dataset::Impl& data,
                          const PredictOptions& options, const CalibrateOptions& wanted);

/// The one with the least NLL, from 0.01 to 100.
double fit_temperature(std::span<const Prediction> predictions, std::span<const int> labels);

/// The ⌈(n + cluster_size)·coverage⌉-th smallest 1 − probability of the label, or 1 if there are
/// not so many. A new sample comes with a whole cluster (Lee, Barber and Willett, 2023).
double fit_threshold(std::span<const Prediction> predictions, std::span<const int> labels,
                     double coverage, double cluster_size = 1);

/// Tempers the probabilities and fills the prediction set. The class stays, and is in the set. For
/// the other objectives, it sets the labels or the intervals.
void apply(const Calibration& calibration, Prediction& prediction);

}  // namespace convlet
