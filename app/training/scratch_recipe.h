// The hyperparameters for the networks of scratch_network.h.
#pragma once

#include "app/training/partition.h"

namespace convlet {

/// Fills in the options that are unset. A resumed run takes them from its checkpoint.
TrainOptions scratch_recipe(const ModelState& model, const Partition& partition,
                            TrainOptions asked);

/// The flags that give the same run with the model named.
std::string recipe_as_flags(const ModelState& model, const Partition& partition,
                            const TrainOptions& options);

}  // namespace convlet
