// Which samples a model was trained on and which it held out, by their content. Training decides
// this once, the model file stores it, and every command asks it.
#pragma once

#include <cstdint>
#include <vector>

#include "app/datasets/group_record.h"
#include "app/datasets/old_record.h"
#include "app/datasets/sample_index.h"

namespace convlet {

/// Where rows are equal by chance, a match does not show that a row was trained on. Such matches
/// count only in the very same table, or if there are more of them than chance explains.
struct ChanceRepeats {
  double rate = 0;  // the share of the training table's rows that another equals by chance
  int rows = 0;     // of that table
  std::uint64_t checksum = 0;  // of its rows, in any order
};

struct SplitRecord {
  KeySet trained{};
  KeySet held_out{};
  /// In the data's own validation and test splits, those in a cluster with a training sample. So
  /// `evaluate` knows them without reading the training split.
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
  /// Adds the keys of `other` for the samples that it knows in `known`: the same images, prepared
  /// in another way.
  void add_other_form(const Dataset::Impl& known, const Dataset::Impl& other);
};

/// What a record says of each sample of a data set. It keeps references to both.
class SampleHistory {
 public:
  SampleHistory(const SplitRecord& record, const Dataset::Impl& data);

  bool was_trained_on(Split split, int place) const { return side(split, place) == Side::training; }
  bool was_held_out(Split split, int place) const { return side(split, place) == Side::validation; }
  /// Neither trained on, nor in a group or a cluster with a sample that was.
  bool is_unseen(Split split, int place) const { return !is_seen_[number(split, place)]; }
  /// For hold_out, by index in the training split.
  std::vector<Side> sides_to_keep() const;

  /// Under whichever of its keys the set has the sample.
  std::optional<std::size_t> place_in(const KeySet& set, Split split, int place) const;
  KeySet keys_of(Split split, const Selection& samples) const;

  /// What another model of an ensemble was trained on counts as trained on too.
  void add_training_of(const SplitRecord& other);
  /// From now on, is_unseen is as if the model had been trained on these of the training split too.
  void assume_trained(const Selection& training);
  /// Of a run that trains on `training` and holds out `held_out`, both of the training split. It
  /// follows assume_trained.
  SplitRecord record_of_run(const Selection& training, const Selection& held_out) const;

  SampleIndex index;

 private:
  int number(Split split, int place) const { return index.samples.number(split, place); }
  Side side(Split split, int place) const { return sides_[number(split, place)]; }
  bool row_matches_count(Split split) const;
  void spread_over_clusters();

  const SplitRecord& record_;
  OldRecord rest_of_old_;  // the part of the old record that this data does not account for
  std::array<bool, 3> counts_row_matches_{};
  std::vector<Side> sides_;
  std::vector<bool> is_seen_;
};

}  // namespace convlet
