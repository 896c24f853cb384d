// Finds pairs of vectors with a small angle between them, in time that is linear in their number.
// Such a pair lies on the same side of nearly every random plane (SimHash; Charikar, 2002).
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "app/datasets/all_samples.h"
#include "app/datasets/disjoint_sets.h"

namespace convlet {

struct Similarity {
  /// Fills in a sample's vector. All have one length.
  std::function<void(int sample, std::vector<float>& vector)> vector_of;
  /// About 99% of the pairs with this cosine are found, and more of those with a higher one.
  double least_cosine;
  /// The exact test, for the pairs that are found.
  std::function<bool(int, int)> match;
};

void join_similar(std::span<const int> samples, const Similarity& similarity, DisjointSets& sets);

/// In similar_images.cpp. Joins the candidates whose grey thumbnails are highly correlated. That
/// finds copies in another size, format, quality or brightness, and mirrored photos.
void join_similar_images(const AllSamples& images, std::span<const int> candidates,
                         DisjointSets& sets);

}  // namespace convlet
