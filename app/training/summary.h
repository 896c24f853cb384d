// What there is to say and to remember at the end of a run.
#pragma once

#include <functional>
#include <vector>

#include "app/model/model_state.h"
#include "convlet/train.h"

namespace convlet {

/// `right` has a 1 or a 0 for each sample. Those of the training split are the folds' results.
TrainSummary summary_of(const Selection& samples, std::span<const float> right, Split split,
                        const TrainResult& result, const ModelState& model,
                        const TrainOptions& options);

using RowVisitor = std::function<void(std::span<const float>)>;

/// `read` passes the last features of each of some images to the visitor.
FeatureSummary summary_of_features(
    const ModelState& model, const TrainingSplit& samples,
    const std::function<void(const Selection&, const RowVisitor&)>& read);

}  // namespace convlet
