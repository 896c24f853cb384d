// Releases up to format 3 stored only the seed of the hold-out and the hashes of up to 256 samples.
// Those cannot be converted to a SplitRecord without the data, so the model keeps them, and they
// are matched here.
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

  /// For each sample of the split, whether it has one of the hashes. If the list is full and at
  /// least five match, all samples count as found. Matched hashes are removed from `rest`.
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

  /// Explains why all the data counts as trained on, for a message. Empty if there are no old
  /// hashes.
  std::string caveat() const {
    return trained.hashes.empty()
               ? ""
               : " (it is from an earlier release and knows only some of its samples, so all of "
                 "this data counts as trained on; give only the new samples, or train a new model)";
  }

  /// The side of each sample of the split. The entries that match are removed from `rest`.
  std::vector<Side> sides_in(const AllSamples& samples, const SampleKeys& keys, Split split,
                             OldRecord& rest) const;
};

}  // namespace convlet
