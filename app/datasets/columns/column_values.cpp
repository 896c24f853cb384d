#include "app/datasets/columns/column_values.h"

#include <algorithm>

#include "app/formats/utf8.h"
#include "app/samples/classes.h"
#include "app/samples/pixel_range.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

double days_in(double seconds, const ColumnSpec& spec) {
  const double days = std::floor(seconds / 86400);
  const double rest = seconds - 86400 * days;
  const double hours = std::floor(rest / 3600), minutes = (rest - 3600 * hours) / 60;
  return days + (hours + (spec.is_of_format_3 ? std::floor(minutes) : minutes) / 60) / 24;
}

bool fits_unit(const Quantity& quantity, const ColumnSpec& spec) {
  const std::string& unit = quantity.unit;
  if (spec.is_of_format_3)
    return !quantity.is_limit && !quantity.has_accounting_sign &&
           is_one_of(unit, {"", "%", "$", "€", "£", "¥", "₹"});
  // Among 1.2K and 3.4K, a bare 950 is not 950K.
  if (unit.empty()) return !is_one_of(spec.unit, {"k", "$k", "$m", "mn", "bn"});
  return unit == spec.unit || (is_currency(unit) && spec.unit.empty());
}

bool is_listed_as_missing(std::string_view cell, const ColumnSpec& spec) {
  return spec.missing && std::ranges::any_of(*spec.missing, [&](const std::string& word) {
           return word == "*" || lower_case(word) == lower_case(std::string(cell));
         });
}

std::string what_fits(const ColumnSpec& spec) {
  if (spec.type == ColumnType::date) return "a date";
  if (spec.type == ColumnType::time) return "a time of day";
  return spec.unit.empty() ? "a plain number" : fmt::format("a number in '{}'", spec.unit);
}

/// The value of a cell that is not a number: NaN if it is missing, 0 or 1 for a boolean, or else an
/// error.
double value_of_word(const Cells& cells, int row, const ColumnSpec& spec) {
  const std::string cell = cells.column.cell(row);
  if (is_missing(cell)) return NAN;
  if (const auto truth = boolean_word(cell); truth && spec.range == NumberRange{0, 1})
    return *truth ? 1 : 0;
  if (is_listed_as_missing(cell, spec)) return NAN;
  cells.fail_at(row, fmt::format("is not {}, as the training rows have there; correct it, or leave "
                                 "the cell empty",
                                 what_fits(spec)));
}

std::vector<double> read_typed_cells(const Cells& cells, const ColumnSpec& spec) {
  const bool has_dates = cells.column.kind == Column::Kind::dates;
  const bool fits = has_dates ? spec.type == ColumnType::date
                              : spec.type != ColumnType::date && spec.type != ColumnType::time;
  std::vector<double> values;
  values.reserve(cells.rows.size());
  for (const int row : cells.rows) {
    const double number = cells.column.numbers[row];
    values.push_back(!is_usable_number(number) ? NAN
                     : !fits                   ? value_of_word(cells, row, spec)
                     : has_dates               ? days_in(number, spec)
                                               : number);
  }
  return values;
}

/// Evidence of a column's decimal mark or date order. `own` is the spec's convention, and `other`
/// the opposite one.
struct Conventions {
  std::optional<int> own{};  // a row that fits only that one
  std::optional<int> other{};
  bool has_other_separator = false;
};

double resolve_date(const Cells& cells, int row, Readings date, const ColumnSpec& spec,
                    const Conventions& shown) {
  const bool is_known = spec.date_order != DateOrder::unknown;
  if (!shown.other && (is_known || shown.own)) return date.first;
  if (shown.other && !is_known && !shown.own) return date.second;
  cells.fail_at(
      row,
      fmt::format("may have its day or its month first{}; write the dates as in "
                  "2024-03-31",
                  shown.other ? fmt::format(", since {} has '{}'", cells.origin.place(*shown.other),
                                            printable(cells.column.cell(*shown.other)))
                              : ""));
}

/// Resolves a number like 1,234. A spreadsheet in another locale changes both the decimal mark and
/// the separator.
double resolve_number(const Cells& cells, int row, Readings number, const ColumnSpec& spec,
                      const Conventions& shown) {
  const bool own_fits = spec.range.has(number.first), other_fits = spec.range.has(number.second);
  const bool seems_foreign = shown.other || shown.has_other_separator;
  if (own_fits && !other_fits) return number.first;
  if (other_fits && !own_fits && seems_foreign) return number.second;
  const bool has_own_mark = contains(cells.column.text(row), {&spec.decimal_mark, 1});
  const bool is_ambiguous = own_fits == other_fits
                                ? shown.other || (seems_foreign && !has_own_mark && !shown.own)
                                : !shown.own;
  if (!is_ambiguous) return number.first;
  cells.fail_at(
      row, fmt::format("may be {} or {}; write the column with a decimal {} and no mark "
                       "for thousands",
                       number.first, number.second, spec.decimal_mark == ',' ? "comma" : "point"));
}

std::vector<double> parse_text_cells(const Cells& cells, const ColumnSpec& spec, char separator) {
  const bool is_date = spec.type == ColumnType::date;
  const bool own_is_second =
      is_date ? spec.date_order == DateOrder::day_first : spec.decimal_mark == ',';
  Conventions shown{.has_other_separator = (cells.origin.separator == ';') != (separator == ';')};
  std::vector<double> values;
  values.reserve(cells.rows.size());
  std::vector<std::pair<std::size_t, Readings>> ambiguous;
  for (const int row : cells.rows) {
    Readings found = readings_of(cells.column.text(row), spec);
    if (own_is_second) std::swap(found.first, found.second);
    if (found.differ()) ambiguous.emplace_back(values.size(), found);
    if (found.only_first() && !shown.own) shown.own = row;
    if (found.only_second() && !shown.other) shown.other = row;
    values.push_back(!found.any()          ? value_of_word(cells, row, spec)
                     : found.only_second() ? found.second
                                           : found.first);
  }
  for (const auto& [i, found] : ambiguous)
    values[i] = (is_date ? resolve_date : resolve_number)(cells, cells.rows[i], found, spec, shown);
  return values;
}

}  // namespace

std::string Origin::place(std::size_t row) const {
  return lines.empty() ? fmt::format("row {}", row) : fmt::format("line {}", lines[row]);
}

void Origin::fail_at(std::size_t row, std::string_view cause) const {
  fail("{}, {}: {}", name, place(row), cause);
}

void Origin::check_utf8(const std::string& cell) const {
  if (!is_utf8(cell)) fail_not_utf8(name);
}

void fail_not_utf8(const std::string& table) {
  fail("{} is not in UTF-8; save it as CSV UTF-8", table);
}

void Cells::fail_at(std::size_t row, std::string_view cause) const {
  origin.check_utf8(column.cell(row));
  origin.fail_at(
      row, fmt::format("'{}' in column {} {}", printable(column.cell(row), 40), title, cause));
}

Readings readings_of(std::string_view cell, const ColumnSpec& spec) {
  if (spec.type == ColumnType::time) {
    const double time = days_in(parse_time(cell).value_or(NAN), spec);
    return {time, time};
  }
  if (spec.type == ColumnType::date) {
    const Readings date = parse_date(cell, !spec.is_of_format_3);
    return {days_in(date.first, spec), days_in(date.second, spec)};
  }
  const Quantity quantity = parse_quantity(cell);
  return fits_unit(quantity, spec) ? quantity.value : Readings{};
}

std::vector<double> read_numbers(const Cells& cells, const ColumnSpec& spec, char separator) {
  std::vector<double> values = cells.column.has_text() ? parse_text_cells(cells, spec, separator)
                                                       : read_typed_cells(cells, spec);
  for (const std::string& word : spec.missing.value_or(std::vector<std::string>()))
    if (const double code = readings_of(word, spec).first; !std::isnan(code))
      std::ranges::replace(values, code, NAN);
  for (std::size_t i = 0; i < values.size() && spec.unit == "%"; ++i)
    if (values[i] > 0 && !spec.range.has(values[i]) && spec.range.has(100 * values[i]) &&
        values[i] <= 1 && !contains(cells.column.cell(cells.rows[i]), "%"))
      cells.fail_at(cells.rows[i],
                    "may be a fraction or a percentage; write it with %, as in training");
  return values;
}

std::string key_of_category(const std::string& cell) {
  if (is_missing(cell)) return {};
  // pandas writes 3 as 3.0 if its column has a missing value.
  const std::optional<double> number = parse_number<double>(cell);
  return number ? fmt::format("{}", *number) : without_case(cell);
}

std::optional<bool> boolean_word(const std::string& cell) {
  const std::string word = lower_case(cell);
  if (is_one_of(word, {"true", "yes", "y", "1", "1.0"})) return true;
  if (is_one_of(word, {"false", "no", "n", "0", "0.0"})) return false;
  return std::nullopt;
}

CategoryIndex::CategoryIndex(const ColumnSpec& spec)
    : takes_other_spellings_(!spec.is_of_format_3),
      are_booleans_(std::ranges::all_of(spec.categories, [](const std::string& name) {
        return is_missing(name) || boolean_word(name).has_value();
      })) {
  for (int i = 0; const std::string& name : spec.categories) {
    by_cell_.emplace(name, i);
    for (const std::string& key : keys_of(name)) by_key_.emplace(key, i);
    ++i;
  }
  if (by_cell_.contains("")) by_key_[""] = by_cell_[""];
}

std::vector<std::string> CategoryIndex::keys_of(const std::string& cell) const {
  if (!takes_other_spellings_) return {key_of_category(cell)};
  std::string word = lower_case(cell);
  if (are_booleans_ && (word == "t" || word == "f")) word = word == "t" ? "1" : "0";
  if (const auto truth = boolean_word(word); truth && are_booleans_) return {*truth ? "1" : "0"};
  if (is_missing(cell)) return {word, ""};
  replace_all(word, "\u00A0", " ");
  return {key_of_category(cell), word};
}

int CategoryIndex::find(const std::string& cell) {
  const auto [entry, is_new] = by_cell_.try_emplace(cell, unknown);
  if (is_new)
    for (const std::string& key : keys_of(cell))
      if (const auto found = by_key_.find(key); found != by_key_.end())
        return entry->second = found->second;
  return entry->second;
}

}  // namespace convlet
