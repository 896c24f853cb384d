// Predicting the training or validation samples of a data set, as listed in the model's split
// record.
#pragma once

#include <functional>

#include "app/analysis/splits.h"
#include "app/datasets/load/inputs.h"

namespace convlet {

/// It keeps references to the model and the data.
class SplitSamples {
 public:
  /// With `is_whole`, they are the data's own split, whatever the model held out of it.
  SplitSamples(const ModelState& model, const Dataset::Impl& data, Split split,
               bool is_whole = false);

  /// Sets the prediction's input, id, label and group.
  void describe(int position, Prediction& prediction) const;

  Selection samples;

 private:
  const ModelState& model_;
  const Dataset::Impl& data_;
  Split source_;  // the split that stores them
  std::optional<Answers> answers_;
};

/// As for_each_input_block does for options.split. Validation samples get their labels and groups.
void for_each_block_of_split(const ModelState& model, const Inputs& inputs, DatasetOptions reading,
                             const PredictOptions& options,
                             const std::function<void(NamedImages&)>& visit);

}  // namespace convlet
