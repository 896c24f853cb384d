// How to train on a table, where the options leave it open.
#pragma once

#include "app/training/partition.h"

namespace convlet {

/// Sets the rate, and chooses the epochs and the weight decay on folds of the training rows.
TrainOptions table_recipe(const ModelState& model, const Partition& partition, TrainOptions asked);

}  // namespace convlet
