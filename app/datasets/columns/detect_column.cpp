#include "app/datasets/columns/detect_column.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "app/samples/classes.h"
#include "app/samples/table_inputs.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// With no more values than this, a column such as 0, 1, 2 and 3+ holds categories.
constexpr std::size_t few_values = 12;

/// How many cells fit only the first convention, only the second, or both with different values.
struct Evidence {
  std::size_t first = 0, second = 0, ambiguous = 0;

  void add(Readings cell) {
    first += cell.only_first() ? 1 : 0;
    second += cell.only_second() ? 1 : 0;
    ambiguous += cell.differ() ? 1 : 0;
  }
  /// A single unambiguous cell among many ambiguous ones is not enough.
  bool decides() const { return first != second && 20 * std::max(first, second) > ambiguous; }
};

/// The unit that most of the cells with a unit have.
std::string commonest_unit(const Cells& cells) {
  std::map<std::string, std::size_t> counts;
  std::size_t bare = 0;
  for (const int row : cells.rows)
    if (const Quantity one = parse_quantity(cells.column.text(row)); one.value.any())
      ++(one.unit.empty() ? bare : counts[one.unit]);
  if (counts.empty()) return {};
  const auto& [unit, count] =
      *std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  return 10 * count > bare ? unit : "";
}

/// Whether all the filled cells fit, or nine in ten of a column with many values.
bool mostly_fits(const Cells& cells, const ColumnSpec& spec, bool has_many_values) {
  std::size_t filled = 0, words = 0;
  for (const int row : cells.rows) {
    const std::string_view cell = cells.column.text(row);
    if (is_missing(cell)) continue;
    ++filled;
    const bool is_limit = !has_many_values && parse_quantity(cell).is_limit;
    if (!is_limit && readings_of(cell, spec).any()) continue;
    if (!has_many_values || 10 * ++words > cells.rows.size()) return false;
  }
  return filled > 0 && 10 * words <= filled;
}

/// Guesses the decimal mark of a column whose cells are ambiguous, such as `example`.
char undecided_mark(const Cells& cells, std::string_view example, UsualMark usual) {
  const char shown = contains(example, ",") ? ',' : '.', opposite = shown == ',' ? '.' : ',';
  // Beside 950, the cell 8,500 is more likely to be 8500 than 8.5.
  const bool has_hundreds = std::ranges::any_of(cells.rows, [&](int row) {
    const Readings one = parse_quantity(cells.column.text(row)).value;
    return one.first == one.second && std::abs(one.first) >= 100 && std::abs(one.first) < 1000;
  });
  if (has_hundreds && !usual.is_certain) return opposite;
  return usual.mark == 0 ? shown : usual.mark;
}

/// Fails for dates like 23-11-12 if the first field has fewer distinct values than the last, since
/// it may then be the year.
void check_year_is_last(const Cells& cells) {
  std::set<std::string_view> firsts, lasts;
  int example = 0;
  for (const int row : cells.rows) {
    const std::string_view cell = cells.column.text(row);
    if (is_missing(cell)) continue;
    const std::string_view day = cell.substr(0, cell.find(' '));
    if (day.size() != 8 || !parse_date("20" + std::string(day)).any()) return;
    firsts.insert(day.substr(0, 2)), lasts.insert(day.substr(6));
    example = row;
  }
  if (firsts.size() < lasts.size() && lasts.size() > 3 &&
      firsts != std::set<std::string_view>{"01"})
    cells.fail_at(example, "may have its year first or last; write years with four digits");
}

void detect_convention(const Cells& cells, UsualMark usual, ColumnSpec& spec, const Warn& warn) {
  Evidence evidence;
  std::string_view example;
  bool are_months = true;  // as 1/1/2024, 1/2/2024 and 1/3/2024 are
  for (const int row : cells.rows) {
    const std::string_view cell = cells.column.text(row);
    const Readings found = readings_of(cell, spec);
    evidence.add(found);
    if (!found.differ()) continue;
    example = cell;
    are_months = are_months && parse_number<int>(cell.substr(0, cell.find_first_of("/- "))) == 1;
  }
  const auto tell = [&](const std::string& reading, const char* key) {
    warn(
        fmt::format("{} does not show how to read '{}' in column {}, so {}; if that is wrong, "
                    "correct {} in the file of `convlet data --save-spec`",
                    cells.origin.name, printable(example), cells.title, reading, key));
  };
  const bool shows_second = evidence.second > evidence.first;
  if (spec.type == ColumnType::date) {
    check_year_is_last(cells);
    if (example.empty() && evidence.first == evidence.second) return;
    const bool day_first = evidence.first == evidence.second ? are_months : shows_second;
    spec.date_order = day_first ? DateOrder::day_first : DateOrder::month_first;
    if (evidence.first + evidence.second == 0)
      tell(day_first ? "the day is taken to be first" : "the month is taken to be first",
           "date_order");
  } else if (evidence.decides() || example.empty()) {
    spec.decimal_mark = shows_second || (evidence.first == 0 && usual.mark == ',') ? ',' : '.';
  } else {
    spec.decimal_mark = undecided_mark(cells, example, usual);
    if (!usual.is_certain && evidence.first + evidence.second == 0)
      tell(fmt::format("'{}' is taken for the decimal mark", spec.decimal_mark), "decimal_mark");
  }
}

std::vector<std::string> words_among_numbers(const Cells& cells, const ColumnSpec& spec) {
  constexpr std::size_t most_listed = 20;
  std::set<std::string> words;
  for (const int row : cells.rows)
    if (const std::string_view cell = cells.column.text(row);
        !is_missing(cell) && !readings_of(cell, spec).any()) {
      cells.origin.check_utf8(std::string(cell));
      words.emplace(cell);
      if (words.size() > most_listed) return {"*"};
    }
  return {words.begin(), words.end()};
}

/// The categories that occur at least twice. The commonest come first, since each of them gets its
/// own input.
std::vector<std::string> categories_in(const Cells& cells, const Warn& warn) {
  std::map<std::string, std::size_t> rows_by_cell;
  for (const int row : cells.rows) ++rows_by_cell[cells.column.cell(row)];
  const bool are_booleans = std::ranges::all_of(rows_by_cell, [](const auto& entry) {
    return is_missing(entry.first) || boolean_word(entry.first).has_value();
  });
  struct Category {
    std::string name;  // its commonest spelling
    std::size_t rows = 0, rows_of_name = 0;
  };
  std::map<std::string, Category> by_key;
  std::set<std::string> gaps;  // spellings of a missing cell, other than "none"
  std::string merged;
  for (const auto& [cell, rows] : rows_by_cell) {
    cells.origin.check_utf8(cell);
    const std::string key = is_missing(cell) ? lower_case(cell)
                            : are_booleans   ? (boolean_word(cell) == true ? "1" : "0")
                                             : key_of_category(cell);
    if (is_missing(cell) && key != "none") gaps.insert(key);
    Category& category = by_key[key];
    if (category.rows > 1 && rows > 1 && !are_booleans && !parse_number<double>(cell))
      merged = fmt::format("'{}' and '{}'", printable(category.name), printable(cell));
    category.rows += rows;
    if (rows > category.rows_of_name) category = {cell, category.rows, rows};
  }
  if (gaps.size() == 1) by_key[*gaps.begin()].name.clear();
  if (!merged.empty())
    warn(
        fmt::format("{} in column {} of {} are taken for one category; to keep them apart, list "
                    "both in the file of `convlet data --save-spec`",
                    merged, cells.title, cells.origin.name));

  std::vector<Category> common;
  for (const auto& [key, category] : by_key)
    if (category.rows > 1) common.push_back(category);
  std::ranges::stable_sort(common, std::greater{}, &Category::rows);
  common.resize(std::min<std::size_t>(common.size(), most_categories));
  std::vector<std::string> names;
  names.reserve(common.size());
  for (const Category& category : common) names.push_back(category.name);
  std::ranges::sort(
      std::span(names).first(std::min<std::size_t>(names.size(), most_own_categories)));
  return names;
}

}  // namespace

UsualMark UsualMark::in(std::span<const Csv::Row> rows, char separator) {
  Evidence evidence;
  for (const Csv::Row& row : rows)
    for (const std::string& cell : row) evidence.add(parse_quantity(cell).value);
  const bool shows_commas = evidence.second > evidence.first;
  if (separator == ',') return {'.', !shows_commas};
  if (shows_commas) return {',', false};
  // Spreadsheets put semicolons between cells where the comma is the decimal mark.
  return separator == ';' && evidence.first == 0 ? UsualMark{0, false} : UsualMark{};
}

std::size_t count_different(const Cells& cells, std::size_t most) {
  std::unordered_set<std::string> seen;
  for (std::size_t i = 0; i < cells.rows.size() && seen.size() < most; ++i)
    seen.insert(cells.column.cell(cells.rows[i]));
  return seen.size();
}

ColumnType detect_type(const Cells& cells) {
  switch (cells.column.kind) {
    case Column::Kind::numbers: return ColumnType::number;
    case Column::Kind::dates: return ColumnType::date;
    case Column::Kind::categories: return ColumnType::category;
    case Column::Kind::text: break;
  }
  const bool has_many_values = count_different(cells, few_values + 1) > few_values;
  if (mostly_fits(cells, {.unit = commonest_unit(cells)}, has_many_values))
    return ColumnType::number;
  for (const ColumnType type : {ColumnType::date, ColumnType::time})
    if (mostly_fits(cells, {.type = type}, has_many_values)) return type;
  return ColumnType::category;
}

void detect_format(const Cells& cells, UsualMark usual, ColumnSpec& spec, const Warn& warn) {
  if (spec.type == ColumnType::category) {
    if (spec.categories.empty()) spec.categories = categories_in(cells, warn);
    return;
  }
  const bool has_numbers = spec.type != ColumnType::date && spec.type != ColumnType::time;
  if (cells.column.has_text()) {
    if (has_numbers && spec.decimal_mark == 0 && spec.unit.empty())
      spec.unit = commonest_unit(cells);
    if (has_numbers ? spec.decimal_mark == 0
                    : spec.type == ColumnType::date && spec.date_order == DateOrder::unknown)
      detect_convention(cells, usual, spec, warn);
    if (!spec.missing) spec.missing = words_among_numbers(cells, spec);
  }
  if (spec.decimal_mark == 0) spec.decimal_mark = '.';
  if (!spec.missing) spec.missing.emplace();
}

NumberRange usual_range(std::vector<double> numbers) {
  std::erase_if(numbers, [](double number) { return std::isnan(number); });
  if (numbers.size() < 20) return {};
  const auto odd = static_cast<std::ptrdiff_t>(numbers.size() / 100 + 1);  // at either end
  std::ranges::nth_element(numbers, numbers.begin() + odd);
  const double low = numbers[odd];
  std::ranges::nth_element(numbers, numbers.end() - 1 - odd);
  const double high = *(numbers.end() - 1 - odd);
  return low == high ? NumberRange{} : NumberRange{low - 3 * (high - low), high + 3 * (high - low)};
}

NumberRange outlier_limits(std::span<const double> values) {
  constexpr int most_outliers = 4;
  const NumberRange usual = usual_range({values.begin(), values.end()});
  const auto outside = std::ranges::count_if(
      values, [&](double value) { return !std::isnan(value) && !usual.has(value); });
  return outside > 0 && outside <= most_outliers ? usual : NumberRange{};
}

NumberRange range_of(std::span<const double> values, NumberRange limits) {
  NumberRange range{HUGE_VAL, -HUGE_VAL};
  for (const double value : values)
    if (limits.has(value)) range = {std::min(range.least, value), std::max(range.most, value)};
  return range.least <= range.most ? range : NumberRange{};
}

void measure_column(std::span<const double> values, ColumnSpec& spec) {
  spec.marks_missing = std::ranges::any_of(values, [](double value) { return std::isnan(value); });
  const NumberRange range = spec.range = range_of(values, spec.clip);
  // float32 has seven digits. Subtract an offset if fewer than four would be left for the
  // variation.
  if (range.least < range.most && std::abs(range.least) > 1000 * (range.most - range.least))
    spec.offset = range.least;
}

}  // namespace convlet
