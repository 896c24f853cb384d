// Finds the header of a table of features, below any titles and comments.
#include <algorithm>
#include <set>

#include "app/datasets/layouts/table.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr std::size_t max_title_rows = 30;

bool holds_a_value(const std::string& cell) {
  return parse_quantity(cell).value.any() || parse_date(cell).any();
}

/// Whether the row has the names that the options or the model give to the columns.
bool has_known_names(const Csv::Row& row, const DatasetOptions& options) {
  std::set<std::string> keys;
  for (const std::string& cell : row) keys.insert(key_of_header(cell));
  const auto is_there = [&](const std::string& name) { return keys.contains(key_of_header(name)); };
  const TableSpec& table = options.spec.table;
  if (!table.inputs.empty() && !table.inputs[0].name.empty() && table.width_without_header == 0)
    return std::ranges::all_of(table.inputs, is_there, &ColumnSpec::name);
  return row.size() > 1 && std::ranges::any_of(options.target, [&](const std::string& name) {
           return !number_in(name) && is_there(name);
         });
}

/// Whether the row is pandas's default header 0, 1, 2, ..., or the same from 1.
bool only_counts_columns(const Csv::Row& row) {
  const int first = parse_number<int>(row[0]).value_or(-1);
  for (std::size_t c = 0; c < row.size(); ++c)
    if (row[c] != std::to_string(first + c)) return false;
  return (first == 0 || first == 1) && row.size() > 4;
}

/// Whether most of the first row's words come again in their own columns, as categories do.
bool words_recur(std::span<const Csv::Row> rows) {
  std::size_t words = 0, recurring = 0;
  for (std::size_t c = 0; c < rows[0].size(); ++c) {
    if (is_missing(rows[0][c]) || holds_a_value(rows[0][c])) continue;
    ++words;
    recurring += std::ranges::any_of(rows.subspan(1),
                                     [&](const Csv::Row& row) {
                                       return cell_of(row, c) == rows[0][c] && row != rows[0];
                                     })
                     ? 1
                     : 0;
  }
  return 2 * recurring > words;
}

/// Whether the first row has words above columns of numbers.
bool looks_like_header(std::span<const Csv::Row> rows) {
  if (words_recur(rows)) return false;
  const Csv::Row& first = rows[0];
  std::size_t numeric = 0, numbers_above = 0, counting = 0;
  for (std::size_t c = 0; c < first.size(); ++c) {
    const auto has_number = [&](const Csv::Row& row) { return holds_a_value(cell_of(row, c)); };
    if (rows.size() > 1 && std::ranges::none_of(rows.subspan(1), has_number)) continue;
    if (rows.size() > 2 && std::ranges::all_of(rows.subspan(1), has_number) && !has_number(first) &&
        !is_missing(first[c]))
      return true;
    ++numeric;
    numbers_above += has_number(first) || is_missing(first[c]) ? 1 : 0;
    // pandas's default header counts from 0.
    counting += first[c] == std::to_string(counting) ? 1 : 0;
  }
  return 2 * numbers_above <= numeric || (counting > 2 && counting == numbers_above);
}

/// Whether the row has several words, and no number, date or category that the model knows.
bool is_row_of_words(const Csv::Row& row, const TableSpec& spec) {
  std::set<std::string> known;
  for (const ColumnSpec& column : spec.inputs) {
    known.insert(column.categories.begin(), column.categories.end());
    if (column.missing) known.insert(column.missing->begin(), column.missing->end());
  }
  const auto is_word = [](const std::string& cell) { return !is_missing(cell); };
  return std::ranges::count_if(row, is_word) > 1 &&
         std::ranges::none_of(row, [&](const auto& cell) {
           return is_word(cell) && (holds_a_value(cell) || known.contains(cell));
         });
}

/// Whether the first row is words above numbers, like the units "mm, mm, euro".
bool heads_numbers(std::span<const Csv::Row> rows, const TableSpec& spec) {
  return rows.size() > 3 && is_row_of_words(rows[0], spec) &&
         std::ranges::count_if(rows[1], holds_a_value) > 1 && looks_like_header(rows);
}

bool is_comment(const Csv::Row& row) { return row[0].starts_with('#'); }

}  // namespace

bool find_feature_header(Table& table, std::span<const Csv::Row> rows,
                         std::span<const std::size_t> lines, const DatasetOptions& options) {
  const TableSpec& spec = options.spec.table;
  std::vector<std::size_t> widths;
  for (const Csv::Row& row : rows.last((rows.size() + 1) / 2)) widths.push_back(row.size());
  std::ranges::sort(widths);
  const std::size_t usual_width = widths[widths.size() / 2];
  const auto skip = [&] { rows = rows.subspan(1), lines = lines.subspan(1); };

  // A comment may name the columns too, so the last row with the names is the header.
  std::optional<std::size_t> named;
  for (std::size_t r = 0; r < std::min(rows.size(), max_title_rows); ++r) {
    if (has_known_names(rows[r], options)) named = r;
    if (named && r > *named && !is_comment(rows[r]) && std::ranges::any_of(rows[r], holds_a_value))
      break;
    if (named == r && !is_comment(rows[r]) && rows[r].size() + 1 >= usual_width) break;
  }
  for (std::size_t r = 0; r < named.value_or(0); ++r) skip();
  // A model of a table with no header expects none.
  const bool expects_no_header = spec.width_without_header > 0 && !spec.inputs.empty();
  const auto is_title = [&] {
    if (expects_no_header && holds_a_value(rows[0].back())) return false;
    // NumPy puts a # before the header.
    if (is_comment(rows[0]))
      return rows[0].size() != usual_width || is_comment(rows[1]) ||
             std::ranges::none_of(rows[1], holds_a_value);
    return 2 * rows[0].size() <= usual_width ||
           (rows[0].size() != rows[1].size() && heads_numbers(rows.subspan(1), spec) &&
            rows[1].size() >= usual_width);
  };
  while (!named && rows.size() > 1 && is_title()) skip();

  Csv::Row header;
  const bool has_header =
      expects_no_header
          ? only_counts_columns(rows[0]) ||
                (rows.size() > 1 && is_row_of_words(rows[0], spec) && looks_like_header(rows))
          : named || looks_like_header(rows);
  if (has_header) header = rows[0], skip();
  if (!header.empty() && heads_numbers(rows, spec)) {
    table.warnings.push_back(fmt::format("{}, line {} is taken for the units, and is left out",
                                         table.path.string(), lines[0]));
    skip();
  }
  if (rows.empty()) return false;
  table.first_line = lines[0];
  table.sample.assign(rows.begin(), rows.end());
  // R writes no header cell for its column of row names.
  if (!header.empty() &&
      std::ranges::all_of(rows,
                          [&](const Csv::Row& row) { return row.size() <= header.size() + 1; }) &&
      usual_width == header.size() + 1 && rows[0].size() == usual_width)
    header.insert(header.begin(), "");
  table.width = header.empty() ? widths[widths.size() * 3 / 4] : header.size();
  table.set_header(std::move(header));
  return true;
}

}  // namespace convlet
