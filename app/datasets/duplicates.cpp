#include "app/datasets/duplicates.h"

#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

#include "app/datasets/similar_pairs.h"

namespace convlet {
namespace {

/// Returns the first sample of each set of copies. Rows that can be equal by chance are skipped.
std::vector<int> join_exact_copies(int count, const SampleKeys& keys, DisjointSets& sets) {
  std::unordered_map<std::uint64_t, int> first_with(count);
  std::vector<int> firsts;
  for (int i = 0; i < count; ++i) {
    if (keys.known_by(i) == KnownBy::nothing) continue;
    const auto [first, is_new] = first_with.try_emplace(
        keys.known_by(i) == KnownBy::inputs ? keys.of_inputs(i) : keys.of_row(i), i);
    if (is_new)
      firsts.push_back(i);
    else
      sets.join(first->second, i);
  }
  return firsts;
}

/// Joins rows that are closer than chance explains.
void join_similar_rows(const AllSamples& rows, const RowChance& chance,
                       std::span<const int> candidates, DisjointSets& sets) {
  const auto vector_of = [&](int row, std::vector<float>& vector) {
    vector = chance.standardized(rows.numbers(row));
    // A constant coordinate makes the cosine sensitive to the row's length too.
    vector.push_back(std::sqrt(static_cast<float>(vector.size())));
  };
  const auto match = [&](int i, int j) {
    const std::vector<float> inputs = rows.numbers(i);
    const std::vector<float> a = chance.standardized(inputs),
                             b = chance.standardized(rows.numbers(j));
    double distance = 0;
    for (std::size_t c = 0; c < a.size(); ++c)
      distance = std::max<double>(distance, std::abs(a[c] - b[c]));
    return distance <= RowChance::near_distance && chance.inputs_are_rare(inputs, distance);
  };
  join_similar(candidates, {vector_of, 0.9999, match}, sets);
}

/// The roots of the sets that hold over half of a class, and over 20 of its samples.
std::set<int> sets_that_fill_a_class(const AllSamples& samples, DisjointSets& sets) {
  std::map<int, int> in_class;
  std::map<std::pair<int, int>, int> in_set_and_class;
  for (int i = 0; i < samples.count(); ++i) {
    ++in_class[samples.label(i)];
    if (sets.root(i) != i) ++in_set_and_class[{sets.root(i), samples.label(i)}];
  }
  std::set<int> roots;
  for (const auto& [set_and_class, count] : in_set_and_class)
    if (count > 20 && 2 * count > in_class[set_and_class.second]) roots.insert(set_and_class.first);
  return roots;
}

}  // namespace

Duplicates find_duplicates(const AllSamples& samples, const SampleKeys& keys) {
  Duplicates found{DisjointSets(samples.count())};
  const std::vector<int> candidates = join_exact_copies(samples.count(), keys, found.sets);
  DisjointSets near = found.sets;
  if (samples.are_rows())
    join_similar_rows(samples, keys.chance(), candidates, near);
  else
    join_similar_images(samples, candidates, near);

  const std::set<int> too_large = sets_that_fill_a_class(samples, near);
  for (const int sample : candidates)
    if (!too_large.contains(near.root(sample)))
      found.sets.join(sample, near.root(sample));
    else if (near.root(sample) != sample)
      ++found.all_alike;
  return found;
}

}  // namespace convlet
