#pragma once

#include "app/datasets/disjoint_sets.h"
#include "app/datasets/sample_keys.h"

namespace convlet {

struct Duplicates {
  DisjointSets sets;
  /// Samples that resemble over half of a class, as pictures from a fixed camera may. That is how
  /// the data looks, so only exact copies among them count as duplicates.
  int all_alike = 0;
};

/// Exact and near ones, in time that is linear in the samples.
Duplicates find_duplicates(const AllSamples& samples, const SampleKeys& keys);

}  // namespace convlet
