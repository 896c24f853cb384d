// Deep ensembles (Lakshminarayanan et al., 2017): the same network, trained from several starts.
#pragma once

#include <functional>

#include "convlet/train.h"
#include "model/model_state.h"

namespace convlet {

using TrainOne = std::function<TrainResult(ModelState& member, const TrainOptions& options)>;

/// Trains the model, its members, and as many new ones as options.members asks for. All hold out
/// the same samples. The result has the first one's epochs and the whole ensemble's test.
TrainResult train_members(ModelState& model, const Dataset::Impl& data, const TrainOptions& options,
                          const TrainOne& train_one);

}  // namespace convlet
