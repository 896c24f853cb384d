#include "app/datasets/sample_keys.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "app/datasets/hashing.h"
#include "app/datasets/load/targets.h"

namespace convlet {
namespace {

/// Converts to uint8 if that is lossless. Otherwise returns nothing.
template <class Value>
Pixels as_exact_bytes(std::span<const Value> values) {
  Pixels bytes(values.size());
  int inexact = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const float level = static_cast<float>(values[i]) * (255.0F / white_pixel<Value>);
    bytes[i] = static_cast<std::uint8_t>(std::min(std::max(level, 0.0F), 255.0F) + 0.25F);
    inexact += std::abs(level - bytes[i]) < 1e-4F ? 0 : 1;
  }
  return inexact == 0 ? bytes : Pixels();
}

/// Hashes the names of classes and tags, since their indices depend on which others exist.
std::uint64_t hash_of_targets(const Dataset::Impl& data, AllSamples::Place place) {
  const LabelledImages& from = data[place.split];
  const std::vector<std::string>& names =
      data.targets.numbers.empty() ? data.targets.names : data.targets.numbers;
  if (!from.labels.empty()) return hash_of_bytes(names[from.labels[place.index]]);
  const std::span<const float> values = from.values_of(place.index);
  if (targets_are_numbers(data.objective)) return hash_of_bytes(as_text(values));
  std::uint64_t sum = 0;
  for (std::size_t c = 0; c < values.size(); ++c)
    sum += values[c] > 0 ? hash_of_bytes(names[c]) : 0;
  return sum;
}

}  // namespace

std::uint64_t hash_of_inputs(std::span<const std::uint8_t> pixels, DType dtype) {
  if (dtype == DType::u8) return hash_of_bytes(as_text(pixels));
  Pixels bytes;
  with_values(dtype, pixels, [&](auto values) { bytes = as_exact_bytes(values); });
  if (!bytes.empty()) return hash_of_bytes(as_text(bytes));
  if (dtype == DType::u16) return hash_of_bytes(as_text(pixels));
  bytes.assign(pixels.begin(), pixels.end());
  for (float& value : values_in<float>(bytes)) value += 0.0F;  // −0 becomes 0
  return hash_of_bytes(as_text(bytes));
}

SampleKeys::SampleKeys(const AllSamples& samples, RowGrid grid)
    : inputs_(samples.count()), grid_(std::move(grid)) {
  const DType dtype = samples.data().dtype();
  Pixels pixels;
  for (int i = 0; i < samples.count(); ++i) {
    samples.read(i, pixels);
    inputs_[i] = hash_of_inputs(pixels, dtype);
  }
  if (samples.are_rows()) add_rows(samples);
}

void SampleKeys::add_rows(const AllSamples& samples) {
  const RowChance& chance = chance_.emplace(samples);
  if (std::ssize(grid_.exponents) != samples.data().shape.channels)
    grid_ = RowGrid::for_table(chance);
  const double spacing = grid_.spacing_in(chance);
  rows_.resize(samples.count());
  std::unordered_map<std::uint64_t, int> counts;
  for (int i = 0; i < samples.count(); ++i) {
    const AllSamples::Place place = samples.place(i);
    if (place.index == 0) counts.clear();
    rows_[i].hash = combined_hash(inputs_[i], hash_of_targets(samples.data(), place));
    rows_[i].equal_before = counts[rows_[i].hash]++;
  }

  // Correlated columns make a row seem rarer than it is. So inputs that make up over 5% of the
  // table are never treated as rare.
  counts.clear();
  for (const std::uint64_t hash : inputs_) ++counts[hash];
  const int most_copies = std::max(samples.count() / 20, 20);
  for (int i = 0; i < samples.count(); ++i) {
    if (counts[inputs_[i]] > most_copies) continue;
    const std::vector<float> inputs = samples.numbers(i);
    if (spacing <= RowChance::near_distance && chance.inputs_are_rare(inputs, spacing))
      rows_[i].cell = grid_.key_of(inputs);
    if (chance.inputs_are_rare(inputs))
      rows_[i].known_by = KnownBy::inputs;
    else if (chance.row_is_rare(i))
      rows_[i].known_by = KnownBy::row;
  }
}

std::uint64_t SampleKeys::stored(int sample) const {
  if (rows_.empty()) return of_inputs(sample);
  return rows_[sample].cell.value_or(known_by(sample) == KnownBy::inputs ? of_inputs(sample)
                                                                         : of_numbered_row(sample));
}

std::uint64_t SampleKeys::of_numbered_row(int sample) const {
  const Row& row = rows_[sample];
  return row.equal_before == 0 ? row.hash : combined_hash(row.hash, row.equal_before);
}

}  // namespace convlet
