// Detects a column's type and format. This runs only on training data.
#pragma once

#include <functional>

#include "app/datasets/columns/column_values.h"
#include "app/formats/csv.h"

namespace convlet {

using Warn = std::function<void(const std::string&)>;

/// The table's decimal mark, for a column whose own cells, such as 1,234, are ambiguous.
struct UsualMark {
  char mark = '.';  // with 0, the mark that appears in a cell is the decimal one
  bool is_certain = true;

  static UsualMark in(std::span<const Csv::Row> rows, char separator);
};

/// How many different cells there are, counting no further than `most`.
std::size_t count_different(const Cells& cells, std::size_t most);

/// A number, date, time or category.
ColumnType detect_type(const Cells& cells);

/// Fills in the unset parts of the spec: decimal mark, unit, date order, missing words and
/// categories.
void detect_format(const Cells& cells, UsualMark usual, ColumnSpec& spec, const Warn& warn);

/// [p1 − 3R, p99 + 3R], where p1 and p99 are percentiles and R = p99 − p1. NaN is passed over.
NumberRange usual_range(std::vector<double> numbers);

/// The minimum and maximum of the values that are within the limits.
NumberRange range_of(std::span<const double> values, NumberRange limits = {});
/// Sets the spec's range, offset and marks_missing.
void measure_column(std::span<const double> values, ColumnSpec& spec);
/// usual_range, if only one to four values are outside it, like one 99999 among ages. Otherwise
/// unlimited.
NumberRange outlier_limits(std::span<const double> values);

}  // namespace convlet
