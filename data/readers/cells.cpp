#include "data/readers/cells.h"

#include <algorithm>
#include <chrono>

#include "data/pixel_range.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

void replace_all(std::string& text, std::string_view part, std::string_view with) {
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at))
    text.replace(at, part.size(), with);
}

std::string without_symbols(std::string text) {
  for (const char* symbol : {"$", "%", "€", "£", "¥", "₹"}) replace_all(text, symbol, "");
  for (const char* blank : {"\u00A0", "\u202F"}) replace_all(text, blank, " ");
  replace_all(text, "−", "-");
  return std::string(trimmed(text));
}

/// As in 12,345,678.9, if `mark` is the comma.
bool is_grouped(std::string_view text, char mark) {
  if (text.starts_with('-')) text.remove_prefix(1);
  text = text.substr(0, text.find_first_of(mark == ',' ? "." : mark == '.' ? "," : ".,"));
  if (text.size() < 5 || text.size() % 4 == 0 || text[0] == '0') return false;
  for (std::size_t i = 0; i < text.size(); ++i)
    if ((text.size() - i) % 4 == 0 ? text[i] != mark : text[i] < '0' || text[i] > '9') return false;
  return true;
}

}  // namespace

bool is_missing(const std::string& cell) {
  return cell.size() <= 7 &&
         is_one_of(lower_case(cell), {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none",
                                      "?", "-", "--", ".", "missing", "#div/0!", "#value!"});
}

Thousands thousands_in(std::span<const Csv::Row> rows, char separator) {
  bool has_decimal_comma = false, has_decimal_point = false;
  for (const Csv::Row& row : rows)
    for (const std::string& cell : row) {
      const std::string text = without_symbols(cell);
      if (!number_in(text) && !is_grouped(text, '.') && !is_grouped(text, ',')) continue;
      has_decimal_comma = has_decimal_comma || (contains(text, ",") && !is_grouped(text, ','));
      has_decimal_point = has_decimal_point || (contains(text, ".") && !is_grouped(text, '.'));
    }
  if (has_decimal_comma) return has_decimal_point ? Thousands::neither : Thousands::point;
  // Spreadsheets put semicolons between cells where the comma is taken.
  return separator == ';' && !has_decimal_point ? Thousands::neither : Thousands::comma;
}

std::optional<double> quantity_in(const std::string& cell, Thousands thousands) {
  std::optional<double> number = parse_number<double>(cell);
  if (!number || thousands == Thousands::point) {
    std::string text = without_symbols(cell);
    for (const char mark : {',', '.', ' ', '\''}) {
      const bool is_expected = mark == (thousands == Thousands::comma ? ',' : '.');
      if (is_grouped(text, mark) &&
          (!number_in(text) || (is_expected && thousands != Thousands::neither))) {
        std::erase(text, mark);
        break;
      }
    }
    number = number_in(text);
  }
  return number && is_usable_pixel(*number) ? number : std::nullopt;
}

std::optional<double> date_in(const std::string& cell) {
  if (cell.size() < 10 || cell[4] != cell[7] || (cell[4] != '-' && cell[4] != '/'))
    return std::nullopt;
  const auto part = [&](std::size_t first, std::size_t size) {
    return parse_number<unsigned>(std::string_view(cell).substr(first, size)).value_or(0);
  };
  const std::chrono::year_month_day date{std::chrono::year(static_cast<int>(part(0, 4))),
                                         std::chrono::month(part(5, 2)),
                                         std::chrono::day(part(8, 2))};
  if (!date.ok() || part(0, 4) == 0) return std::nullopt;
  const double minutes =
      cell.size() >= 16 && cell[13] == ':' ? 60.0 * part(11, 2) + part(14, 2) : 0;
  return static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count()) +
         minutes / (24 * 60);
}

}  // namespace convlet
