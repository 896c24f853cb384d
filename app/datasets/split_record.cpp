#include "app/datasets/split_record.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace convlet {
namespace {

ChanceRepeats repeats_in(const SampleIndex& index, Split split) {
  if (!index.samples.are_rows()) return {};
  ChanceRepeats repeats{.rows = index.samples.data()[split].images.count()};
  const int first = index.samples.number(split, 0);
  std::unordered_map<std::uint64_t, int> counts;
  for (int row = first; row < first + repeats.rows; ++row) {
    ++counts[index.keys.of_row(row)];
    repeats.checksum += index.keys.of_row(row);
  }
  int repeated = 0, by_chance = 0;
  for (int row = first; row < first + repeats.rows; ++row) {
    if (counts[index.keys.of_row(row)] < 2) continue;
    ++repeated;
    by_chance += index.keys.known_by(row) == KnownBy::nothing ? 1 : 0;
  }
  // Some rows that were taken for copies also repeat by chance, so the count is doubled.
  repeats.rate = 1.0 * std::min(repeated, 2 * by_chance) / std::max(repeats.rows, 1);
  return repeats;
}

}  // namespace

void SplitRecord::add(const SplitRecord& run) {
  trained = trained.without(run.held_out).with(run.trained);
  held_out = held_out.with(run.held_out).without(trained);
  related = related.with(run.related).without(trained);
  repeats = run.repeats;
  grid = run.grid;
  grouping = run.grouping;
  groups = run.groups;
  old = run.old;
}

void SplitRecord::add_other_form(const Dataset::Impl& known, const Dataset::Impl& other) {
  const SampleHistory history(*this, known);
  const SampleIndex index(other);
  std::vector<std::uint64_t> more_trained, more_held_out;
  for (const Split split : all_splits)
    for (int i = 0; i < std::min(known[split].images.count(), other[split].images.count()); ++i) {
      const std::uint64_t key = index.keys.stored(index.samples.number(split, i));
      if (history.was_trained_on(split, i)) more_trained.push_back(key);
      if (history.was_held_out(split, i)) more_held_out.push_back(key);
    }
  trained = trained.with(KeySet(std::move(more_trained)));
  held_out = held_out.with(KeySet(std::move(more_held_out))).without(trained);
}

SampleHistory::SampleHistory(const SplitRecord& record, const Dataset::Impl& data)
    : index(data, record.grid), record_(record), rest_of_old_(record.old) {
  for (const Split split : all_splits) {
    counts_row_matches_.at(static_cast<std::size_t>(split)) = row_matches_count(split);
    const std::vector<Side> of_groups = record.groups.sides_in(data[split]);
    for (int i = 0;
         Side side : record.old.sides_in(index.samples, index.keys, split, rest_of_old_)) {
      if (place_in(record.trained, split, i))
        side = Side::training;
      else if (place_in(record.held_out, split, i))
        side = Side::validation;
      sides_.push_back(side);
      is_seen_.push_back(side == Side::training || of_groups[i] == Side::training ||
                         place_in(record.related, split, i));
      ++i;
    }
  }
  if (std::ranges::count(is_seen_, true) > 0) spread_over_clusters();
}

bool SampleHistory::row_matches_count(Split split) const {
  const int rows = index.samples.data()[split].images.count();
  if (!index.samples.are_rows() || rows == 0) return false;
  const auto [rate, recorded_rows, checksum] = record_.repeats;
  if (rate == 0 || repeats_in(index, split).checksum == checksum) return true;
  const auto is_recorded = [&](std::uint64_t key) {
    return record_.trained.contains(key) || record_.held_out.contains(key);
  };
  double matches = 0;
  for (int row = number(split, 0); row < number(split, rows); ++row)
    matches += is_recorded(index.keys.stored(row)) || is_recorded(index.keys.of_inputs(row)) ||
                       is_recorded(index.keys.of_row(row))
                   ? 1
                   : 0;
  const double standard_error =
      std::sqrt(rate * (1 - rate) * (1.0 / rows + 2.0 / std::max(recorded_rows, 1)));
  return matches / rows > rate + 3 * standard_error;
}

void SampleHistory::spread_over_clusters() {
  for (int i = 0; i < index.samples.count(); ++i)
    if (is_seen_[i]) is_seen_[index.cluster_of(i)] = true;
  for (int i = 0; i < index.samples.count(); ++i) is_seen_[i] = is_seen_[index.cluster_of(i)];
}

std::optional<std::size_t> SampleHistory::place_in(const KeySet& set, Split split,
                                                   int place) const {
  const int sample = number(split, place);
  if (const auto found = set.place_of(index.keys.of_inputs(sample));
      found || set.empty() || !index.samples.are_rows())
    return found;
  for (const std::uint64_t key : index.keys.grid().keys_near(index.samples.numbers(sample)))
    if (const auto found = set.place_of(key)) return found;
  if (!counts_row_matches_.at(static_cast<std::size_t>(split))) return std::nullopt;
  return set.place_of(index.keys.of_numbered_row(sample));
}

KeySet SampleHistory::keys_of(Split split, const Selection& samples) const {
  std::vector<std::uint64_t> keys;
  keys.reserve(samples.size());
  for (const int place : samples.indices) keys.push_back(index.keys.stored(number(split, place)));
  return KeySet(std::move(keys));
}

std::vector<Side> SampleHistory::sides_to_keep() const {
  std::vector<Side> sides = record_.groups.sides_in(index.samples.data()[Split::train]);
  for (std::size_t i = 0; i < sides.size(); ++i)
    sides[i] = is_seen_[i] ? Side::training : std::max(sides[i], sides_[i]);
  return sides;
}

void SampleHistory::add_training_of(const SplitRecord& other) {
  const SampleHistory theirs(other, index.samples.data());
  for (std::size_t i = 0; i < sides_.size(); ++i) {
    sides_[i] = std::max(sides_[i], theirs.sides_[i]);
    is_seen_[i] = is_seen_[i] || theirs.is_seen_[i];
  }
}

void SampleHistory::assume_trained(const Selection& training) {
  for (const int place : training.indices) is_seen_[number(Split::train, place)] = true;
  spread_over_clusters();
}

SplitRecord SampleHistory::record_of_run(const Selection& training,
                                         const Selection& held_out) const {
  const Dataset::Impl& data = index.samples.data();
  SplitRecord run{keys_of(Split::train, training),
                  keys_of(Split::train, held_out),
                  KeySet(),
                  repeats_in(index, Split::train),
                  index.keys.grid(),
                  data.grouping,
                  record_.groups.with(training, held_out),
                  rest_of_old_};
  if (run.grouping.empty()) run.grouping = record_.grouping;
  for (const Split split : {Split::validation, Split::test}) {
    const Selection all = Selection::all(data[split]);
    run.trained = run.trained.with(
        keys_of(split, all.where([&](int i) { return was_trained_on(split, i); })));
    run.related =
        run.related.with(keys_of(split, all.where([&](int i) { return !is_unseen(split, i); })));
  }
  return run;
}

}  // namespace convlet
