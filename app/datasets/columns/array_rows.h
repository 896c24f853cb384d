// A two-dimensional array as a table. Its columns have no names, and go by their order.
#pragma once

#include "app/datasets/columns/detect_column.h"
#include "app/formats/array.h"
#include "data/images.h"

namespace convlet {

class ArrayRows {
 public:
  explicit ArrayRows(const Array& array);

  /// Every column is a number. `given` may have limits and fills for them.
  std::vector<ColumnSpec> detect(std::vector<ColumnSpec> given) const;
  /// Fails unless the spec takes these columns. The result refers to this.
  std::vector<Cells> inputs_for(const TableSpec& spec) const;

 private:
  Origin origin_;
  std::vector<int> rows_;
  std::vector<Column> columns_;
};

/// A model's inputs for flat rows in memory. They hold its columns, or else all its inputs as
/// Dataset::images gives them, with an input for each category.
Images rows_from_memory(const ImageView& view, const TableSpec& spec, const Warn& warn);

/// Whether the spec's inputs are so many numbers.
bool takes_numbers(const TableSpec& spec, std::size_t columns);
/// Fails if they are not.
void check_takes_numbers(const TableSpec& spec, std::size_t columns, const std::string& name);

}  // namespace convlet
