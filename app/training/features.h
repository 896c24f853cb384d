// What a frozen base makes of an image is the same in every epoch, so it is computed only once.
#pragma once

#include <optional>

#include "app/model/model_state.h"
#include "convlet/train.h"
#include "runtime/engine/ladder.h"

namespace convlet {

/// An image's features lie where its pixels would, as a flat row of floats.
/// None if nothing is frozen, or the features are too large to be worth keeping.
std::optional<Splits> compute_features(const ModelState& model, const Dataset::Impl& data,
                                       const TrainOptions& options, OpenDevice& open);

/// The first run that is given one fills it, and the others of an ensemble read it.
using SharedFeatures = std::shared_ptr<std::optional<Splits>>;

/// The same, whatever their size, for a model that has some. Fails if there is no room for them.
Splits features_of(const ModelState& model, const Dataset::Impl& data, const TrainOptions& options,
                   OpenDevice& open);

}  // namespace convlet
