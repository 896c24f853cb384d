// What the cells of a table mean, as people and spreadsheets write them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "app/formats/csv.h"

namespace convlet {

/// Empty, or such as NA, null or ?.
bool is_missing(const std::string& cell);

/// Which of 1,234 and 1.234 is more than a thousand.
enum class Thousands : std::uint8_t { comma, point, neither };
/// Where no cell tells, the training table's habit does.
Thousands thousands_in(std::span<const Csv::Row> rows, char separator,
                       bool trained_on_decimal_commas);

/// A finite number, perhaps with a currency or a percent sign, and its thousands set apart.
std::optional<double> quantity_in(const std::string& cell, Thousands thousands);

/// The days since 1970 of such as 2024-03-31 14:30, 31.3.2024, Mar 31, 2024 or 3/31/2024 2:30 PM.
/// `day_first` is for the last kind.
std::optional<double> date_in(const std::string& cell, bool day_first);

}  // namespace convlet
