// The output of a frozen backbone is the same in every epoch, so it is computed once and cached.
#pragma once

#include <optional>

#include "app/model/model_state.h"
#include "convlet/train.h"
#include "runtime/engine/ladder.h"

namespace convlet {

/// Returns the splits with each image replaced by its features, as a flat row of floats.
/// None if nothing is frozen, or the features are too large to be worth keeping.
std::optional<Splits> compute_features(const ModelState& model, const Dataset::Impl& data,
                                       const TrainOptions& options, OpenDevice& open);

/// A cache that runs share. The first run fills it, and later folds or members read it.
using SharedFeatures = std::shared_ptr<std::optional<Splits>>;

/// Like compute_features, for features of any size. Fails if there is no room for them.
Splits features_of(const ModelState& model, const Dataset::Impl& data, const TrainOptions& options,
                   OpenDevice& open);

}  // namespace convlet
