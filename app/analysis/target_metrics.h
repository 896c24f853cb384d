// The figures for labels and for numbers, which are scikit-learn's. assess_targets is public.
#pragma once

#include <span>
#include <vector>

#include "convlet/evaluate.h"

namespace convlet {

/// The samples above some probability of a label.
struct Cut {
  double threshold = 0;  // halfway to the next sample's
  double taken = 0;
  double right = 0;
};
/// From the strictest to the one that takes all. `marks` has a row for each prediction.
std::vector<Cut> cuts_of(std::span<const Prediction> predictions, std::span<const float> marks,
                         std::size_t label);

/// Each prediction's |truth − mean| / std for one target, the smallest first.
std::vector<double> sorted_z_scores(std::span<const Prediction> predictions,
                                    std::span<const float> truth, std::size_t target);

}  // namespace convlet
