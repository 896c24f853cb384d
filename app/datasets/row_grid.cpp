#include "app/datasets/row_grid.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "app/datasets/hashing.h"

namespace convlet {
namespace {

/// The offset keeps round numbers away from the borders.
double place_in_grid(float value, int exponent) {
  return std::ldexp(double{value}, -exponent) + 0.37;
}

/// A row's key is the sum of these over its columns.
std::uint64_t hash_of_cell(std::size_t column, double cell) {
  return combined_hash(combined_hash(0, column), std::bit_cast<std::uint64_t>(cell));
}

}  // namespace

RowGrid RowGrid::for_table(const RowChance& table) {
  // A column spans about four standard deviations, which accounts for two of its bits.
  const int halvings = std::clamp(48 / std::max(table.continuous_inputs(), 1) - 2, 5, 24);
  RowGrid grid;
  for (const double deviation : table.deviations())
    grid.exponents.push_back(std::clamp(std::ilogb(deviation), -150, 150) - halvings);
  return grid;
}

double RowGrid::spacing_in(const RowChance& table) const {
  double widest = 0;
  for (std::size_t c = 0; const double deviation : table.deviations())
    widest = std::max(widest, std::ldexp(1 / deviation, exponents[c++]));
  return widest;
}

std::uint64_t RowGrid::key_of(std::span<const float> inputs) const {
  std::uint64_t key = 0;
  for (std::size_t c = 0; c < inputs.size(); ++c)
    key += hash_of_cell(c, std::floor(place_in_grid(inputs[c], exponents[c])));
  return key;
}

std::vector<std::uint64_t> RowGrid::keys_near(std::span<const float> inputs) const {
  constexpr double farthest = 0.1;  // of a cell
  constexpr std::size_t most_borders = 3;
  std::vector<std::pair<double, std::uint64_t>> borders;  // the distance, and the change of key
  for (std::size_t c = 0; c < inputs.size(); ++c) {
    const double place = place_in_grid(inputs[c], exponents[c]), cell = std::floor(place);
    if (const double distance = std::abs(place - std::round(place)); distance < farthest)
      borders.emplace_back(
          distance, hash_of_cell(c, cell + (place - cell < 0.5 ? -1 : 1)) - hash_of_cell(c, cell));
  }
  std::ranges::sort(borders);
  borders.resize(std::min(borders.size(), most_borders));
  std::vector keys{key_of(inputs)};
  for (const auto& [distance, change] : borders)
    for (std::size_t i = 0, count = keys.size(); i < count; ++i) keys.push_back(keys[i] + change);
  return keys;
}

}  // namespace convlet
