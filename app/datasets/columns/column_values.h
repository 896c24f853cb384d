// Reads the cells of a column as its ColumnSpec says. A cell that can be read alone gets the same
// value among any others, or else an error. They settle only what would be an error alone.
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
  void check_utf8(const std::string& cell) const;
};

/// Some rows of one column.
struct Cells {
  const Column& column;
  std::span<const int> rows;
  const Origin& origin;
  std::string title;  // for messages

  [[noreturn]] void fail_at(std::size_t row, std::string_view cause) const;
};

/// What a text cell may mean in a column of numbers, dates or times. It has no reading if it does
/// not fit the column's type or unit.
Readings readings_of(std::string_view cell, const ColumnSpec& spec);

/// Numbers, or the days since 1970, or the share of a day. NaN for a missing cell. Fails at a cell
/// that does not fit. `separator` is that of the table from which the spec was made.
std::vector<double> read_numbers(const Cells& cells, const ColumnSpec& spec, char separator);

/// Equal for spellings of one category, such as Red and RED, or 3 and 3.0. Empty for a missing one.
std::string key_of_category(const std::string& cell);
/// Of true, yes, y and 1, or their opposites.
std::optional<bool> truth_spelt(const std::string& cell);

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
  bool are_truths_;
  std::unordered_map<std::string, int> by_key_;
  std::unordered_map<std::string, int> by_cell_;  // it also remembers earlier answers
};

}  // namespace convlet
