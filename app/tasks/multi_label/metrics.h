// The metrics of multi-label classification, as scikit-learn defines them.
#pragma once

#include <span>
#include <vector>

#include "convlet/evaluate.h"

namespace convlet {

/// `truth` has a row of 0s and 1s for each prediction.
Assessment assess_multi_label(std::span<const Prediction> predictions,
                              std::span<const float> truth);

/// One point of a label's precision–recall curve.
struct Cut {
  double threshold = 0;  // halfway between two neighbouring probabilities
  double taken = 0;      // samples above the threshold
  double right = 0;      // true positives among them
};
/// From the highest threshold down to the one that takes every sample.
std::vector<Cut> cuts_of(std::span<const Prediction> predictions, std::span<const float> truth,
                         std::size_t label);

}  // namespace convlet
