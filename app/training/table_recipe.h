// The default hyperparameters for a table.
#pragma once

#include "app/training/partition.h"

namespace convlet {

/// Unless the epochs are given: sets the learning rate, and chooses the epochs and the weight decay
/// by cross-validation on the training rows.
TrainOptions table_recipe(const ModelState& model, const Partition& partition, TrainOptions asked);

}  // namespace convlet
