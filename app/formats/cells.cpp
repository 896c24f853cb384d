#include "app/formats/cells.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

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

/// Its runs of digits and of letters, in lower case.
std::vector<std::string> parts_of_date(const std::string& cell) {
  std::vector<std::string> parts;
  int last = 0;
  for (const char c : lower_case(cell)) {
    const int kind = c >= '0' && c <= '9' ? 1 : c >= 'a' && c <= 'z' ? 2 : 0;
    if (kind != std::exchange(last, kind) && kind != 0) parts.emplace_back();
    if (kind != 0) parts.back() += c;
  }
  std::erase(parts, "t");  // as in 2024-03-31T14:30
  return parts;
}

/// From 1, or 0 if it names none.
unsigned month_named(const std::string& word) {
  constexpr std::array<std::string_view, 12> months{
      "january", "february", "march",     "april",   "may",      "june",
      "july",    "august",   "september", "october", "november", "december"};
  for (unsigned i = 0; i < months.size() && word.size() >= 3; ++i)
    if (months.at(i).starts_with(word)) return i + 1;
  return 0;
}

}  // namespace

bool is_missing(const std::string& cell) {
  return cell.size() <= 7 &&
         is_one_of(lower_case(cell), {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none",
                                      "?", "-", "--", ".", "missing", "#div/0!", "#value!"});
}

Thousands thousands_in(std::span<const Csv::Row> rows, char separator,
                       bool trained_on_decimal_commas) {
  bool has_decimal_comma = false, has_decimal_point = false;
  for (const Csv::Row& row : rows)
    for (const std::string& cell : row) {
      const std::string text = without_symbols(cell);
      if (!number_in(text) && !is_grouped(text, '.') && !is_grouped(text, ',')) continue;
      has_decimal_comma = has_decimal_comma || (contains(text, ",") && !is_grouped(text, ','));
      has_decimal_point = has_decimal_point || (contains(text, ".") && !is_grouped(text, '.'));
    }
  if (has_decimal_comma || (trained_on_decimal_commas && separator != ','))
    return has_decimal_point ? Thousands::neither : Thousands::point;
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

std::optional<double> date_in(const std::string& cell, bool day_first) {
  const std::vector<std::string> parts =
      cell.size() <= 40 ? parts_of_date(cell) : std::vector<std::string>();
  if (parts.size() < 3 || (parts.size() > 3 && !contains(cell, ":"))) return std::nullopt;
  const auto number = [&](std::size_t i) {
    return i < parts.size() ? parse_number<unsigned>(parts[i]).value_or(0) : 0;
  };
  const bool year_first = parts[0].size() == 4 && month_named(parts[0]) == 0;
  const bool has_points = cell.find('.') <= 2;
  const std::size_t month = year_first || (month_named(parts[0]) == 0 &&
                                           (day_first || has_points || month_named(parts[1]) > 0))
                                ? 1
                                : 0;
  const std::size_t day = year_first ? 2 : 1 - month;
  unsigned year = number(year_first ? 0 : 2);
  if (parts[2].size() == 2 && !year_first && !has_points)
    year += year < 69 ? 2000 : 1900;  // as POSIX has it
  const unsigned month_number = std::max(month_named(parts[month]), number(month));
  if (year < 1000 || year > 3000 || month_number > 12 || number(day) > 31) return std::nullopt;
  const std::chrono::year_month_day date{std::chrono::year(static_cast<int>(year)),
                                         std::chrono::month(month_number),
                                         std::chrono::day(number(day))};
  if (!date.ok() || cell.find(':') < 6) return std::nullopt;
  const unsigned hour = parts.back() == "pm"   ? number(3) % 12 + 12
                        : parts.back() == "am" ? number(3) % 12
                                               : number(3);
  return static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count()) +
         (hour + number(4) / 60.0) / 24;
}

}  // namespace convlet
