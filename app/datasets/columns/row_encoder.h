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
  /// Warns of missing, clipped and unknown cells. In training rows an unknown category is only a
  /// rare one, and gets no warning.
  void warn_of_bad_cells(const Warn& warn, bool are_training_rows) const;

 private:
  struct BadCells {
    std::size_t cells = 0;
    std::set<std::size_t> columns;
    std::size_t first_column = 0, first_index = 0;

    void add(std::size_t column, std::size_t index);
  };

  // `index` is a position in Cells::rows.
  void encode(std::size_t index, std::span<float> inputs);
  void encode_number(std::size_t column, std::size_t index, std::span<float> inputs);
  void encode_category(std::size_t column, std::size_t index, std::span<float> inputs);

  const TableSpec& table_;
  std::vector<Cells> columns_;
  std::vector<std::vector<double>> values_;  // per column: numbers, or category indices
  BadCells missing_, words_, clipped_, outlying_, unknown_;
};

}  // namespace convlet
