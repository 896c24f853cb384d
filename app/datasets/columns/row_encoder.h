#pragma once

#include <set>

#include "app/datasets/columns/detect_column.h"
#include "data/images.h"

namespace convlet {

/// Turns the rows of a table into a network's inputs. A missing number stays NaN, unless its column
/// has a fill.
class RowEncoder {
 public:
  /// `columns` has the cells of each of the table's inputs, which must outlive this.
  RowEncoder(const TableSpec& table, std::vector<Cells> columns);

  void encode_all(Images& to);
  /// Of the cells that were not used as they are. In training rows, an unknown category is only a
  /// rare one.
  void tell(const Warn& warn, bool are_training_rows) const;

 private:
  struct Faults {
    std::size_t cells = 0;
    std::set<std::size_t> columns;
    std::size_t first_column = 0, first_index = 0;

    void add(std::size_t column, std::size_t index);
  };

  // `index` is a place in Cells::rows.
  void encode(std::size_t index, std::span<float> inputs);
  void encode_number(std::size_t column, std::size_t index, std::span<float> inputs);
  void encode_category(std::size_t column, std::size_t index, std::span<float> inputs);

  const TableSpec& table_;
  std::vector<Cells> columns_;
  std::vector<std::vector<double>> values_;  // of each column: numbers, or places of categories
  Faults missing_, words_, clipped_, outlying_, unknown_;
};

}  // namespace convlet
