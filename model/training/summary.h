// What there is to say and to remember at the end of a run.
#pragma once

#include <functional>
#include <vector>

#include "convlet/train.h"
#include "model/model_state.h"

namespace convlet {

struct ClassTally {
  explicit ClassTally(std::size_t classes) : counts(2 * classes) {}

  void add(std::size_t label, double right) {
    counts[2 * label] += 1, counts[2 * label + 1] += right;
  }

  std::vector<double> counts;  // for each class, its images and then the right ones
};

TrainSummary summary_of(const ClassTally& tally, Split split, const TrainResult& result,
                        const ModelState& model, const TrainOptions& options);

using RowVisitor = std::function<void(std::span<const float>)>;

/// `read` passes the last features of each of some images to the visitor.
FeatureSummary summary_of_features(
    const ModelState& model, const TrainingSplit& samples,
    const std::function<void(const Selection&, const RowVisitor&)>& read);

}  // namespace convlet
