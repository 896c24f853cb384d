#pragma once

#include "app/datasets/all_samples.h"
#include "app/datasets/disjoint_sets.h"

namespace convlet {

/// Joins those of the `candidates` whose small grey copies correlate closely. That finds another
/// size, format, quality or brightness, and among photos a mirror image.
void join_similar_images(const AllSamples& images, std::span<const int> candidates,
                         DisjointSets& sets);

}  // namespace convlet
