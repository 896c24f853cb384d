// Chooses which samples of a data set to predict or score.
#pragma once

#include <vector>

#include "app/model/model_state.h"
#include "convlet/predict.h"

namespace convlet {

/// The test split, or else the validation split, or else all there is.
Split split_to_judge_on(const Dataset::Impl& data);

/// The samples of a split, as training saw it. If the data has no validation split, `validation` is
/// the held-out samples, and `train` is the rest. Fails if there are none.
Selection samples_of(Split split, const SampleHistory& history);
/// The split that holds these samples of `split`. Held-out samples lie in the training split.
Split source_of(const Selection& samples, Split split, const Dataset::Impl& data);

struct SamplesToScore {
  Split split = Split::test;
  Selection samples{};
  Selection unseen{};  // fewer than `samples` if the user's own split has leakage
  std::size_t trained_on = 0;
  std::size_t left_out = 0;
  std::size_t fitted_on = 0;                          // how many are in Fitted::samples
  std::shared_ptr<const Dataset::Impl> all_splits{};  // a copy, for Split::all
};
/// Only samples that none of the models was trained on, unless Split::train or Split::all is named.
SamplesToScore samples_to_score(std::span<const ModelState* const> models,
                                const Dataset::Impl& data, std::optional<Split> named);

/// The samples' ground truth. Fails if they have none that suits the model.
Answers answers_for(const ModelState& model, const Dataset::Impl& data, const Selection& images);
/// Warns if this data is resized with an assumed filter, or its classes are matched by their order.
void warn_of_assumptions(const ModelState& model, const Dataset::Impl& data,
                         const PredictOptions& options);

/// How to read files for the model, and within the options' limits.
DatasetOptions input_options(const ModelState& model, const PredictOptions& options);

/// Says that images are inverted relative to the training images. `subject` is, say, "a.png is".
std::string polarity_warning(const ModelState& model, const std::string& subject,
                             const PredictOptions& options);

bool has_splits(const Dataset::Impl& data);
/// "all of digits", "the test split of digits", or the name alone of data that has no splits
std::string describe(const Dataset::Impl& data, Split split);

}  // namespace convlet
