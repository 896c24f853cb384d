#pragma once

#include "convlet/train.h"
#include "model/model_state.h"

namespace convlet {

/// To predict a split as a run with these options does.
PredictOptions for_testing(const TrainOptions& options, Split split);

/// For regression. The noise is fitted to one network's errors with dropout off, so the spread of
/// passes or members makes a Gaussian's intervals too wide. This fits theirs to the held-out
/// samples.
void fit_intervals(ModelState& model, const Dataset::Impl& data, const TrainOptions& options);

}  // namespace convlet
