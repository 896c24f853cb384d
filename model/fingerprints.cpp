#include "model/fingerprints.h"

#include <zlib.h>

#include <algorithm>

namespace convlet {
namespace {

constexpr std::size_t sample_size = 256;

/// Model files rely on this staying the same in every release.
std::uint64_t hash(std::span<const std::uint8_t> pixels) {
  return std::uint64_t{crc32_z(0, pixels.data(), pixels.size())} << 32 |
         adler32_z(1, pixels.data(), pixels.size());
}

}  // namespace

void Fingerprints::add(const Selection& images) {
  for (const int index : images.indices) {
    hashes.insert(hash(images.from->images[index]));
    if (hashes.size() > sample_size) hashes.erase(std::prev(hashes.end()));
  }
}

double Fingerprints::share_among(const Selection& images) const {
  if (hashes.empty()) return 0;
  std::set<std::uint64_t> found;
  for (const int index : images.indices)
    if (const std::uint64_t one = hash(images.from->images[index]); hashes.contains(one))
      found.insert(one);
  return 1.0 * found.size() / hashes.size();
}

}  // namespace convlet
