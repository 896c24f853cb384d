// Which groups a model was trained on, so that a patient's later samples are recognized in any
// file. The hashes are short on purpose: about one unrelated name in 4,096 also matches, so the
// names cannot be recovered by brute force.
#pragma once

#include <vector>

#include "app/datasets/key_set.h"
#include "app/datasets/split.h"

namespace convlet {

struct GroupRecord {
  int bits = 0;  // of each hash; 0 until there are groups
  KeySet trained{};
  KeySet held_out{};

  /// This record, with the groups of another run.
  GroupRecord with(const Selection& training, const Selection& validation) const;
  /// The side of each sample. All are undecided unless more groups match than chance explains.
  std::vector<Side> sides_in(const LabelledImages& split) const;
};

}  // namespace convlet
