// Whether an augmentation keeps the labels. A narrow network trains briefly on unchanged images. If
// it then recognizes changed images much less well, the change is likely to alter their class.
#pragma once

#include "app/training/partition.h"

namespace convlet {

/// The parts of `candidates` that pass the trial, which uses only the training samples.
Augmentation augmentation_that_keeps_labels(const ModelState& model, const Partition& partition,
                                            Augmentation candidates, const TrainOptions& options);

}  // namespace convlet
