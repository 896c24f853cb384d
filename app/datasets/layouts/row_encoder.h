#pragma once

#include <map>
#include <set>
#include <vector>

#include "app/datasets/layouts/table.h"

namespace convlet {

/// Turns the rows of a table of features into inputs, and counts the cells that it cannot use.
class RowEncoder {
 public:
  /// `columns` are where the table has the layout's inputs.
  RowEncoder(const Table& table, const TableLayout& layout, std::vector<std::size_t> columns);

  /// `inputs` are zeros.
  void encode(const Csv& csv, std::span<float> inputs);
  /// In the rows that the layout was made from, an unknown category is only a rare one.
  void tell(const Collector& collector, bool made_layout) const;

 private:
  struct Faults {
    std::size_t cells = 0;
    std::set<std::size_t> columns;
    std::size_t line = 0;  // of the first
    std::string first;

    void add(const Csv& csv, std::size_t column);
  };

  void encode_number(const Csv& csv, std::size_t index, std::span<float> inputs);

  const Table& table_;
  const TableLayout& layout_;
  std::vector<std::size_t> columns_;
  std::vector<std::map<std::string, std::size_t>> places_;  // of each column's categories
  std::vector<bool> day_first_;
  std::size_t rows_ = 0;
  Faults missing_, unreadable_, outlying_, unknown_;
};

}  // namespace convlet
