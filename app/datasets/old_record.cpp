#include "app/datasets/old_record.h"

#include <zlib.h>

namespace convlet {

std::vector<bool> OldHashes::find_in(const AllSamples& samples, const SampleKeys& keys, Split split,
                                     OldHashes* rest) const {
  const Images& images = samples.data()[split].images;
  std::vector<bool> found(images.count());
  std::set<std::uint64_t> matched;
  for (int i = 0; i < images.count() && !hashes.empty(); ++i) {
    const Pixels pixels = images[i];
    const std::uint64_t hash = std::uint64_t{crc32_z(0, pixels.data(), pixels.size())} << 32 |
                               adler32_z(1, pixels.data(), pixels.size());
    found[i] = hashes.contains(hash) && keys.known_by(samples.number(split, i)) == KnownBy::inputs;
    if (!found[i]) continue;
    matched.insert(hash);
    if (rest != nullptr) rest->hashes.erase(hash);
  }
  constexpr std::size_t most_hashes = 256, several = 5;
  if (hashes.size() == most_hashes && matched.size() >= several) found.assign(found.size(), true);
  return found;
}

std::vector<Side> OldRecord::sides_in(const AllSamples& samples, const SampleKeys& keys,
                                      Split split, OldRecord& rest) const {
  const LabelledImages& from = samples.data()[split];
  std::vector<Side> sides;
  for (const bool is_found : trained.find_in(samples, keys, split, &rest.trained))
    sides.push_back(is_found ? Side::training : Side::undecided);
  if (!hold_out || sides.empty() || hold_out->data_checksum != from.images.checksum()) return sides;

  std::ranges::fill(sides, Side::training);
  for (const int index :
       convlet::hold_out(labelled(from), hold_out->share, hold_out->seed).validation.indices)
    sides[index] = Side::validation;
  rest.hold_out.reset();
  return sides;
}

}  // namespace convlet
