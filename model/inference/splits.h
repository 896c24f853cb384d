// Which of a data set's images a model is to look at.
#pragma once

#include <vector>

#include "convlet/predict.h"
#include "model/model_state.h"

namespace convlet {

/// The test split, or else the validation split, or else all there is.
Split split_to_judge_on(const Dataset::Impl& data);
/// The validation split, be it the data's own or held out, or else split_to_judge_on.
Split split_to_calibrate_on(const ModelState& model, const Dataset::Impl& data);

/// If a split is named and the model was trained on this very data, it is as that training saw it.
Selection select(const ModelState& model, const Dataset::Impl& data, std::optional<Split> named);

/// What some samples should be predicted as, in the model's order. One of the two is empty.
struct Answers {
  std::vector<int> labels{};
  std::vector<float> values{};  // a row for each sample
};
Answers answers_for(const ModelState& model, const Dataset::Impl& data, const Selection& images);

/// How to read files for the model, and within the options' limits.
DatasetOptions input_options(const ModelState& model, const PredictOptions& options);

/// `subject` is "a.png is".
std::string polarity_warning(const ModelState& model, const std::string& subject,
                             const PredictOptions& options);

bool has_splits(const Dataset::Impl& data);
/// "the test split of digits", or the name alone of data that has no splits
std::string describe(const Dataset::Impl& data, Split split);

}  // namespace convlet
