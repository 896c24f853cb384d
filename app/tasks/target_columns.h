#pragma once

#include <string>
#include <vector>

#include "app/samples/selection.h"

namespace convlet {

/// Reads a data set's labels or numbers in the order that a model has them.
class TargetColumns {
 public:
  /// They go by name, or by place if no name is shared. Fails if the data has none that suit.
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
