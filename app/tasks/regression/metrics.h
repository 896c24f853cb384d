// The metrics of regression, as scikit-learn defines them.
#pragma once

#include <span>
#include <vector>

#include "convlet/evaluate.h"

namespace convlet {

/// `truth` has a row of targets for each prediction.
Assessment assess_regression(std::span<const Prediction> predictions, std::span<const float> truth);

/// |truth − mean| / std of each prediction for one target, in ascending order.
std::vector<double> sorted_z_scores(std::span<const Prediction> predictions,
                                    std::span<const float> truth, std::size_t target);

}  // namespace convlet
