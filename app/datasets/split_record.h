// Which samples a model trained on and which it held out, identified by content hashes. Training
// records this, the model file stores it, and later commands look samples up in it.
#pragma once

#include <cstdint>
#include <vector>

#include "app/datasets/group_record.h"
#include "app/datasets/old_record.h"
#include "app/datasets/sample_index.h"

namespace convlet {

/// If rows can be equal by chance, a match does not prove that a row was trained on. Such matches
/// count only in the training table itself, or if there are more than chance explains.
struct ChanceRepeats {
  double rate = 0;             // the fraction of training rows that repeat by chance
  int rows = 0;                // of that table
  std::uint64_t checksum = 0;  // of its rows, in any order
};

struct SplitRecord {
  KeySet trained{};
  KeySet held_out{};
  /// The validation and test samples that share a cluster with a training sample. With these,
  /// `evaluate` need not read the training split.
  KeySet related{};
  ChanceRepeats repeats{};
  RowGrid grid{};
  Grouping grouping{};  // the column or the pattern
  GroupRecord groups{};
  OldRecord old{};

  bool empty() const {
    return trained.empty() && held_out.empty() && !old.hold_out && old.trained.hashes.empty();
  }
  bool has_hold_out() const {
    return !held_out.empty() || old.hold_out.value_or(OldHoldOut{}).share > 0;
  }
  /// Adds the record of a later run.
  void add(const SplitRecord& run);
  /// `known` and `other` are the same images with different preprocessing. Records each sample of
  /// `other` on the side that it has in `known`.
  void add_other_form(const Dataset::Impl& known, const Dataset::Impl& other);
};

/// Looks up each sample of a data set in a record. It keeps references to both.
class SampleHistory {
 public:
  SampleHistory(const SplitRecord& record, const Dataset::Impl& data);

  bool was_trained_on(Split split, int place) const { return side(split, place) == Side::training; }
  bool was_held_out(Split split, int place) const { return side(split, place) == Side::validation; }
  /// Neither trained on, nor in a group or a cluster with a sample that was.
  bool is_unseen(Split split, int place) const { return !is_seen_[number(split, place)]; }
  /// The `sides` argument of hold_out, for the training split.
  std::vector<Side> sides_to_keep() const;

  /// The sample's position in the set, under any of the sample's keys.
  std::optional<std::size_t> place_in(const KeySet& set, Split split, int place) const;
  KeySet keys_of(Split split, const Selection& samples) const;

  /// Also counts the training samples of another ensemble member as trained on.
  void add_training_of(const SplitRecord& other);
  /// Makes is_unseen treat these samples of the training split as trained on.
  void assume_trained(const Selection& training);
  /// The record of a run with these two parts of the training split. Call assume_trained first.
  SplitRecord record_of_run(const Selection& training, const Selection& held_out) const;

  SampleIndex index;

 private:
  int number(Split split, int place) const { return index.samples.number(split, place); }
  Side side(Split split, int place) const { return sides_[number(split, place)]; }
  bool row_matches_count(Split split) const;
  void spread_over_clusters();

  const SplitRecord& record_;
  OldRecord rest_of_old_;  // what remains after matching this data
  std::array<bool, 3> counts_row_matches_{};
  std::vector<Side> sides_;
  std::vector<bool> is_seen_;
};

}  // namespace convlet
