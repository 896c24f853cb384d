#pragma once

#include <string>
#include <vector>

#include "app/samples/selection.h"

namespace convlet {

/// Reads a data set's rows of targets in the model's order.
class TargetColumns {
 public:
  /// Matches the targets by name, or by position if no name is shared. Fails if they do not match.
  TargetColumns(ObjectiveKind objective, const std::vector<std::string>& names,
                const Dataset::Impl& data);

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
