// From TrainOptions, in which values may be unset, to a TrainPlan, in which none is.
#pragma once

#include "app/training/partition.h"
#include "model/optimizer.h"

namespace convlet {

/// The options that are set, and the table's defaults for the rest. It knows no model and no data.
TrainPlan given_or_default(const TrainOptions& options);

/// Unless the epochs are given: sets the learning rate, and chooses the epochs and the weight decay
/// by cross-validation on the training rows. In table_recipe.cpp.
TrainOptions table_recipe(const ModelState& model, const Partition& partition, TrainOptions asked);

/// The plan of one run. Any options that a recipe for photos or tables chooses are already set.
TrainPlan resolve_plan(const ModelState& model, const Partition& partition,
                       const TrainOptions& options);

UpdateRule update_rule_of(const TrainPlan& plan);

}  // namespace convlet
