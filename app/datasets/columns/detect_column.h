// Detects what a column holds and how it is spelt. This runs on training data only.
#pragma once

#include <functional>

#include "app/datasets/columns/column_values.h"
#include "app/formats/csv.h"

namespace convlet {

using Warn = std::function<void(const std::string&)>;

/// The decimal mark for a column whose own cells, such as 1,234, do not show it.
struct UsualMark {
  char mark = '.';  // 0 takes whichever mark a cell has for the decimal one
  bool is_certain = true;

  static UsualMark in(std::span<const Csv::Row> rows, char separator);
};

/// How many different cells there are, counting no further than `most`.
std::size_t count_different(const Cells& cells, std::size_t most);

/// A number, date, time or category.
ColumnType detect_type(const Cells& cells);

/// Fills in whichever of its marks, unit, order, missing words and categories the spec lacks.
void detect_format(const Cells& cells, UsualMark usual, ColumnSpec& spec, const Warn& warn);

/// [p1 − 3R, p99 + 3R], where p1 and p99 are percentiles and R = p99 − p1. NaN is passed over.
NumberRange usual_range(std::vector<double> numbers);

/// Of the numbers that lie within the limits.
NumberRange range_of(std::span<const double> values, NumberRange limits = {});
/// Sets the spec's range, offset and marks_missing.
void measure_column(std::span<const double> values, ColumnSpec& spec);
/// Limits that cut off only isolated slips, such as one 99999 among ages. None if there is no slip.
NumberRange limits_for_slips(std::span<const double> values);

}  // namespace convlet
