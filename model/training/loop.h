#pragma once

#include "convlet/train.h"
#include "model/training/features.h"

namespace convlet {

/// What a run takes over from other runs.
struct RunExtras {
  SharedFeatures features{};
  std::vector<NoiseFit> noise_fits{};  // in place of those that it would fit
};

/// One run of epochs, with its checkpoints and its test. It knows nothing of folds or head_first.
TrainResult run_epochs(ModelState& model, const Dataset::Impl& data, const TrainOptions& options,
                       const RunExtras& extras = {});

}  // namespace convlet
