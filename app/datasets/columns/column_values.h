// Parses a column's cells as its ColumnSpec says. The other cells never change the value of an
// unambiguous cell. They only resolve an ambiguous one, or turn it into an error.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "app/formats/cells.h"
#include "convlet/data_spec.h"
#include "convlet/frame.h"

namespace convlet {

/// Where a table's rows come from.
struct Origin {
  std::string name;
  char separator = ',';
  std::vector<std::uint32_t> lines{};  // of each row, in a CSV file

  /// "line 5", or "row 3" counted from 0.
  std::string place(std::size_t row) const;
  [[noreturn]] void fail_at(std::size_t row, std::string_view cause) const;
  void check_utf8(const std::string& cell) const;
};

[[noreturn]] void fail_not_utf8(const std::string& table);

/// Some rows of one column.
struct Cells {
  const Column& column;
  std::span<const int> rows;
  const Origin& origin;
  std::string title;  // for messages

  [[noreturn]] void fail_at(std::size_t row, std::string_view cause) const;
};

/// The possible values of a text cell in a column of numbers, dates or times. There is none if it
/// does not fit the column's type or unit.
Readings readings_of(std::string_view cell, const ColumnSpec& spec);

/// Dates become days since 1970, times a fraction of a day, and missing cells NaN. Fails at a cell
/// that does not fit. `separator` is that of the training table.
std::vector<double> read_numbers(const Cells& cells, const ColumnSpec& spec, char separator);

/// Equal for spellings of one category, such as Red and RED, or 3 and 3.0. Empty for a missing one.
std::string key_of_category(const std::string& cell);
/// Parses true, yes, y and 1, and their opposites.
std::optional<bool> boolean_word(const std::string& cell);

/// Finds a cell among a column's categories.
class CategoryIndex {
 public:
  static constexpr int unknown = -1;

  explicit CategoryIndex(const ColumnSpec& spec);
  int find(const std::string& cell);

 private:
  /// In the order in which they are tried.
  std::vector<std::string> keys_of(const std::string& cell) const;

  bool takes_other_spellings_;
  bool are_booleans_;
  std::unordered_map<std::string, int> by_key_;
  std::unordered_map<std::string, int> by_cell_;  // also caches earlier lookups
};

}  // namespace convlet
