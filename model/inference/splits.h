// Which of a data set's images a model is to look at.
#pragma once

#include <vector>

#include "convlet/model.h"
#include "data/selection.h"

namespace convlet {

/// The test split, or else the validation split, or else all there is.
Split split_to_judge_on(const Dataset& data);
/// The validation split, be it the data's own or held out, or else split_to_judge_on.
Split split_to_calibrate_on(const Model& model, const Dataset& data);

/// If a split is named and the model was trained on this very data, it is as that training saw it.
Selection select(const Model& model, const Dataset& data, std::optional<Split> named);

/// As indices into the model's classes.
std::vector<int> labels_for(const Model& model, const Dataset& data, const Selection& images);

/// How to read files for the model, and within the options' limits.
DatasetOptions input_options(const Model& model, const PredictOptions& options);

/// `subject` is "a.png is".
std::string polarity_warning(const Model& model, const std::string& subject,
                             const PredictOptions& options);

/// "the test split of digits"
std::string describe(const Dataset& data, Split split);

}  // namespace convlet
