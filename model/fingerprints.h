#pragma once

#include <cstdint>
#include <set>

#include "data/selection.h"

namespace convlet {

/// Remembers a fair sample of some images, to know them again under any name and in any order.
/// The sample is the images with the smallest hashes, so a twentieth of them is enough to match.
struct Fingerprints {
  std::set<std::uint64_t> hashes;

  void add(const Selection& images);
  /// How much of the sample is among these images, from 0 to 1.
  double share_among(const Selection& images) const;
};

}  // namespace convlet
