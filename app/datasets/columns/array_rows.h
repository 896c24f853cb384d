// A two-dimensional array as a table. Its columns have no names, and are matched by position.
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

/// Encodes flat rows in memory as a model's inputs. The rows hold either the table's columns, or
/// inputs that are already encoded, as Dataset::images returns them.
Images rows_from_memory(const ImageView& view, const TableSpec& spec, const Warn& warn);

/// Whether the spec has exactly this many inputs, all numeric.
bool takes_numbers(const TableSpec& spec, std::size_t columns);
/// Fails if they are not.
void check_takes_numbers(const TableSpec& spec, std::size_t columns, const std::string& name);

}  // namespace convlet
