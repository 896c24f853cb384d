// Identifies a row despite rounding, as when a spreadsheet saves fewer digits. The row's key is its
// cell in a fine grid. Rounding seldom changes the cell, and then only to a neighbour.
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
  /// The row's key, and then the keys of up to seven neighbouring cells that it nearly touches.
  std::vector<std::uint64_t> keys_near(std::span<const float> inputs) const;
};

}  // namespace convlet
