#pragma once

#include "app/training/features.h"
#include "app/training/partition.h"

namespace convlet {

/// What a run reuses from earlier runs.
struct RunExtras {
  SharedFeatures features{};
  Fitted from_folds{};                  // fitted on the folds, and given to the final weights
  std::optional<double> temperature{};  // likewise, in place of one from the validation samples
};

/// The training loop: one network's epochs, with its checkpoints and its test. Every fold, trial,
/// ensemble member and stage of fine-tuning runs through it. `data` is the partition's data, or the
/// cached features of that data.
TrainResult run_epochs(ModelState& model, const Dataset::Impl& data, const Partition& partition,
                       const TrainOptions& options, const RunExtras& extras = {});

}  // namespace convlet
