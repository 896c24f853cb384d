// The hyperparameters for the networks of scratch_network.h.
#pragma once

#include "app/training/partition.h"

namespace convlet {

/// Fills in the options that are unset, from the training samples alone, and reports the result as
/// flags. A resumed run takes them from its checkpoint.
TrainOptions scratch_recipe(const ModelState& model, const Partition& partition,
                            TrainOptions asked);

}  // namespace convlet
