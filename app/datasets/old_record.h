// Earlier model files have no record of each sample. They have the seed of their hold-out, and the
// hashes of up to 256 samples.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "app/datasets/sample_keys.h"
#include "app/datasets/split.h"

namespace convlet {

/// The 256 lowest hashes of some samples.
struct OldHashes {
  std::set<std::uint64_t> hashes{};

  /// By index. If several are found and the hashes are not of all the samples, any sample of the
  /// split may be one, so all count. It removes those that it finds from `rest`, if that is given.
  std::vector<bool> find_in(const AllSamples& samples, const SampleKeys& keys, Split split,
                            OldHashes* rest = nullptr) const;
};

struct OldHoldOut {
  double share = 0;
  std::uint64_t seed = 0;
  std::uint32_t data_checksum = 0;
};

struct OldRecord {
  std::optional<OldHoldOut> hold_out{};
  OldHashes trained{};

  /// To add to a message that all of some data was trained on. Empty if there are no old hashes.
  std::string caveat() const {
    return trained.hashes.empty()
               ? ""
               : " (it is from an earlier release and knows only some of its samples, so all of "
                 "this data counts as trained on; give only the new samples, or train a new model)";
  }

  /// By index in the split. What they tell of these samples is removed from `rest`.
  std::vector<Side> sides_in(const AllSamples& samples, const SampleKeys& keys, Split split,
                             OldRecord& rest) const;
};

}  // namespace convlet
