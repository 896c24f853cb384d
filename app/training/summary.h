// Builds the feature summary that a model keeps of its training samples.
#pragma once

#include <functional>
#include <vector>

#include "app/model/model_state.h"

namespace convlet {

using RowVisitor = std::function<void(std::span<const float>)>;

/// `read` passes the last features of each of some images to the visitor.
FeatureSummary summary_of_features(
    const ModelState& model, const TrainingSplit& samples,
    const std::function<void(const Selection&, const RowVisitor&)>& read);

}  // namespace convlet
