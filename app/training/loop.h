#pragma once

#include "app/training/features.h"
#include "app/training/partition.h"

namespace convlet {

/// What a run takes over from other runs.
struct RunExtras {
  SharedFeatures features{};
  Fitted from_folds{};  // for the weights that it ends with
};

/// One run of epochs, with its checkpoints and its test. It knows nothing of folds or head_first.
/// `data` is the partition's, or the features of that.
TrainResult run_epochs(ModelState& model, const Dataset::Impl& data, const Partition& partition,
                       const TrainOptions& options, const RunExtras& extras = {});

}  // namespace convlet
