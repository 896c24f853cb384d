// Deep ensembles (Lakshminarayanan et al., 2017): the same network, trained from several random
// initializations.
#pragma once

#include <functional>

#include "app/training/partition.h"

namespace convlet {

using TrainOne = std::function<TrainResult(ModelState& member, const TrainOptions& options)>;

/// Trains the model, its members, and as many new ones as options.members asks for. All hold out
/// the same samples. The result has the first member's epochs, and no test metrics.
TrainResult train_members(ModelState& model, const Partition& partition,
                          const TrainOptions& options, const TrainOne& train_one);

}  // namespace convlet
