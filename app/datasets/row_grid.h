// A spreadsheet saves numbers with fewer digits than it read. So a row is known by its cell in a
// fine grid, which such rounding seldom changes, and then only to a neighbouring cell.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "app/datasets/row_chance.h"

namespace convlet {

struct RowGrid {
  /// For each input, the cells are 2^exponent wide.
  std::vector<int> exponents{};

  /// Cells are at most 1/32 of a standard deviation wide. With few inputs they are narrower, so
  /// that there are about 2⁴⁸ of them: too many to find the rows by trying each.
  static RowGrid for_table(const RowChance& table);
  /// The widest side of a cell, in that table's standard deviations.
  double spacing_in(const RowChance& table) const;

  std::uint64_t key_of(std::span<const float> inputs) const;
  /// That key, and then those of up to seven cells whose borders the row nearly touches.
  std::vector<std::uint64_t> keys_near(std::span<const float> inputs) const;
};

}  // namespace convlet
