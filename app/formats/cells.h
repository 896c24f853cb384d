// Parses cells as people and spreadsheets write them. For an ambiguous cell both values are
// returned, and a ColumnSpec chooses.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <string_view>

namespace convlet {

/// Whether the cell is empty, or a word such as NA, null or ?.
bool is_missing(std::string_view cell);

/// A cell's value under each of two conventions. NaN where it does not fit one.
struct Readings {
  double first = NAN;
  double second = NAN;

  bool any() const { return !std::isnan(first) || !std::isnan(second); }
  bool only_first() const { return !std::isnan(first) && std::isnan(second); }
  bool only_second() const { return std::isnan(first) && !std::isnan(second); }
  bool differ() const { return first < second || first > second; }
};

struct Quantity {
  Readings value;      // with a decimal point, and with a decimal comma
  std::string unit{};  // in lower case and in the singular
  bool is_limit = false;
  bool has_accounting_sign = false;  // brackets, or a minus at its end
};

/// Parses cells such as 1,234.5, $12, 17.4 km, 12%, (12.50), 12- or <0.5. A value below a detection
/// limit becomes half of that limit.
Quantity parse_quantity(std::string_view cell);
bool is_currency(std::string_view unit);

/// Parses cells such as 2024-03-31 14:30, 31.3.2024, Mar 31, 2024, 3/31/24 2:30 PM or 2024-03.
/// Returns seconds since 1970, read month-first and day-first. With `applies_zone`, a time with an
/// offset becomes UTC.
Readings parse_date(std::string_view cell, bool applies_zone = true);
/// Parses a time such as 18:05 or 6:05:30 PM to seconds since midnight.
std::optional<double> parse_time(std::string_view cell);
/// Formats as in 2024-03-31 14:30:00.
std::string date_text(double seconds);

}  // namespace convlet
