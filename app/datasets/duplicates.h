#pragma once

#include "app/datasets/disjoint_sets.h"
#include "app/datasets/sample_keys.h"

namespace convlet {

struct Duplicates {
  DisjointSets sets;
  /// How many samples resemble over half of their class, as images from a fixed camera may. Among
  /// those, only exact copies count as duplicates.
  int all_alike = 0;
};

/// Finds exact and near duplicates, in linear time.
Duplicates find_duplicates(const AllSamples& samples, const SampleKeys& keys);

}  // namespace convlet
