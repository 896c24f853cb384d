#include "app/datasets/group_record.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "app/datasets/hashing.h"
#include "app/datasets/load/groups.h"

namespace convlet {
namespace {

std::uint64_t short_hash(const std::string& name, int bits) {
  return hash_of_bytes(key_of_group(name)) >> (64 - bits) << (64 - bits);
}

KeySet groups_among(const Selection& samples, int bits) {
  std::vector<std::uint64_t> keys;
  for (const int index : samples.indices)
    if (const std::string name = samples.from->details.groups.name_of(index); !name.empty())
      keys.push_back(short_hash(name, bits));
  return KeySet(std::move(keys));
}

/// Whether the count exceeds about the 99th percentile of a Poisson distribution with this mean.
bool exceeds_chance(double count, double mean) {
  return count >= (mean < 0.01 ? 1 : mean + 3 * std::sqrt(mean) + 1);
}

}  // namespace

GroupRecord GroupRecord::with(const Selection& training, const Selection& validation) const {
  const std::size_t count = training.from->details.groups.names.size();
  if (count == 0) return *this;
  GroupRecord both = *this;
  if (bits == 0) both.bits = std::min(12 + static_cast<int>(std::bit_width(count)), KeySet::bits);
  // If two names collide, the held-out one wins: the other's samples are still known by content.
  const KeySet held = groups_among(validation, both.bits);
  both.trained = trained.with(groups_among(training, both.bits).without(held));
  both.held_out = held_out.with(held).without(both.trained);
  return both;
}

std::vector<Side> GroupRecord::sides_in(const LabelledImages& split) const {
  std::vector<Side> sides(split.images.count());
  if (bits == 0) return sides;
  const KeySet present = groups_among(Selection::all(split), bits);
  const KeySet known = trained.with(held_out);
  if (!exceeds_chance(present.size() - present.without(known).size(),
                      present.size() * std::ldexp(known.size(), -bits)))
    return sides;
  for (std::size_t i = 0; i < sides.size(); ++i)
    if (const std::string name = split.details.groups.name_of(i); !name.empty()) {
      const std::uint64_t key = short_hash(name, bits);
      if (trained.contains(key)) sides[i] = Side::training;
      if (held_out.contains(key)) sides[i] = Side::validation;
    }
  return sides;
}

}  // namespace convlet
