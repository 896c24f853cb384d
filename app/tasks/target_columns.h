// Reads a data set's targets in a model's order.
#pragma once

#include <vector>

#include "app/model/model_state.h"

namespace convlet {

/// For each class of the data, its index in `classes`. Fails if one is missing there.
std::vector<int> class_indices(const TargetNames& classes, const Dataset::Impl& data);

/// For a task whose samples each have a row of targets.
class TargetColumns {
 public:
  /// Matches the targets by name, or by position if no name is shared. Fails if they do not match.
  TargetColumns(const ModelState& model, const Dataset::Impl& data);

  /// A row for each of `count` samples, from `first` on.
  std::vector<float> rows(const Selection& samples, int first, int count) const;
  std::vector<float> rows(const Selection& samples) const {
    return rows(samples, 0, samples.size());
  }

 private:
  static constexpr int absent = -1;  // a tag that no sample of this data has
  std::vector<int> places_;
};

}  // namespace convlet
