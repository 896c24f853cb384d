#include "app/datasets/row_chance.h"

#include <algorithm>
#include <cmath>

#include "app/samples/table_inputs.h"
#include "runtime/graph/random.h"

namespace convlet {
namespace {

int values_that_occur(int times, std::span<const float> sorted) {
  int count = 0;
  for (auto first = sorted.begin(), end = first; first != sorted.end(); first = end) {
    end = std::upper_bound(first, sorted.end(), *first);
    count += end - first == times ? 1 : 0;
  }
  return count;
}

}  // namespace

RowChance::RowChance(const AllSamples& rows) : rows_(rows) {
  const Dataset::Impl& data = rows.data();
  columns_.resize(data.shape.channels + std::max(data.target_width(), 1));
  constexpr int most_cells = 1 << 20, fewest_rows = 64;
  const int count =
      std::min(rows.count(), std::max(most_cells / static_cast<int>(columns_.size()), fewest_rows));
  // One row at random from each of `count` equal stretches of the table.
  RandomStream random(0, RandomStream::Purpose::hold_out, 5);
  for (int i = 0; i < count; ++i) {
    const double place = count == rows.count() ? i : (i + random.uniform()) * rows.count() / count;
    for (std::size_t c = 0; const float value : with_targets(static_cast<int>(place)))
      if (Column& column = columns_[c++]; !std::isnan(value)) column.sorted.push_back(value);
  }
  for (auto& [sorted, mean, deviation, expected_repeats] : columns_) {
    std::ranges::sort(sorted);
    const auto size = static_cast<double>(sorted.size());
    for (const float value : sorted) mean += value / size;
    for (const float value : sorted) deviation += (value - mean) * (value - mean) / size;
    deviation = !sorted.empty() && sorted.front() < sorted.back() ? std::sqrt(deviation) : 1;
    expected_repeats =
        2.0 * (values_that_occur(2, sorted) + 1) / (values_that_occur(1, sorted) + 1);
  }
  // A date's sines and cosines follow from its number of days.
  for (int first = 0; const ColumnSpec& column : data.table.inputs) {
    for (int i = 1; (column.type == ColumnType::date || column.type == ColumnType::time) &&
                    i < input_count(column);
         ++i)
      columns_.at(first + i).sorted.clear();
    first += input_count(column);
  }
}

std::vector<float> RowChance::with_targets(int row) const {
  std::vector<float> values = rows_.numbers(row);
  const auto [split, index] = rows_.place(row);
  const LabelledImages& from = rows_.data()[split];
  if (!from.labels.empty()) values.push_back(static_cast<float>(from.labels[index]));
  std::ranges::copy(from.values_of(index), std::back_inserter(values));
  return values;
}

bool RowChance::chance_is_below(double limit, std::span<const float> values,
                                double distance) const {
  double chance = 1;
  for (std::size_t c = 0; c < values.size() && chance >= limit; ++c) {
    const auto& [sorted, mean, deviation, expected_repeats] = columns_[c];
    if (sorted.empty() || std::isnan(values[c])) continue;
    const auto close = std::ranges::upper_bound(sorted, values[c] + distance * deviation) -
                       std::ranges::lower_bound(sorted, values[c] - distance * deviation);
    double others = std::max<double>(close, 1);
    if (distance == 0 && close <= 2) others = std::min(others, expected_repeats);
    const double share = others / sorted.size();
    // The many zeros of one-hot columns are not independent of each other.
    if (share <= 0.5) chance *= share;
  }
  return chance < limit;
}

bool RowChance::inputs_are_rare(std::span<const float> inputs, double distance) const {
  const double pairs = 0.5 * rows_.count() * rows_.count();
  return chance_is_below(0.01 / pairs, inputs, distance);
}

bool RowChance::row_is_rare(int row) const {
  return chance_is_below(0.1 / rows_.count(), with_targets(row), 0);
}

std::vector<double> RowChance::deviations() const {
  std::vector<double> all(rows_.data().shape.channels);
  for (std::size_t c = 0; c < all.size(); ++c) all[c] = columns_[c].deviation;
  return all;
}

int RowChance::continuous_inputs() const {
  int count = 0;
  for (const Column& column : std::span(columns_).first(rows_.data().shape.channels)) {
    int values = 1;
    for (std::size_t i = 1; i < column.sorted.size(); ++i)
      values += column.sorted[i] != column.sorted[i - 1] ? 1 : 0;
    count += values > 20 ? 1 : 0;
  }
  return count;
}

std::vector<float> RowChance::standardized(std::vector<float> inputs) const {
  for (std::size_t c = 0; c < inputs.size(); ++c)
    inputs[c] = std::isnan(inputs[c])
                    ? 0
                    : static_cast<float>((inputs[c] - columns_[c].mean) / columns_[c].deviation);
  return inputs;
}

}  // namespace convlet
