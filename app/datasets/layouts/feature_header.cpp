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

/// By the words that it has above columns of numbers.
bool looks_like_header(std::span<const Csv::Row> rows) {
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
    // As pandas heads columns that have no names.
    counting += first[c] == std::to_string(counting) ? 1 : 0;
  }
  return 2 * numbers_above <= numeric || (counting > 2 && counting == numbers_above);
}

/// Such as "mm, mm, euro" between the header and the numbers.
bool is_row_of_units(std::span<const Csv::Row> rows) {
  return rows.size() > 3 && std::ranges::none_of(rows[0], holds_a_value) &&
         std::ranges::any_of(rows[1], holds_a_value) && looks_like_header(rows);
}

bool is_comment(const Csv::Row& row) { return row[0].starts_with('#'); }

}  // namespace

bool find_feature_header(Table& table, std::span<const Csv::Row> rows,
                         std::span<const std::size_t> lines, const DatasetOptions& options) {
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
  const auto is_title = [&] {
    // NumPy puts a # before the header.
    if (is_comment(rows[0]))
      return rows[0].size() != usual_width || is_comment(rows[1]) ||
             std::ranges::none_of(rows[1], holds_a_value);
    return 2 * rows[0].size() <= usual_width ||
           (rows[0].size() != rows[1].size() && is_row_of_units(rows.subspan(1)) &&
            rows[1].size() >= usual_width);
  };
  while (!named && rows.size() > 1 && is_title()) skip();

  Csv::Row header;
  if (named || looks_like_header(rows)) header = rows[0], skip();
  if (!header.empty() && is_row_of_units(rows)) {
    table.warnings.push_back(fmt::format("{}, line {} is taken for the units, and is left out",
                                         table.path.string(), lines[0]));
    skip();
  }
  if (rows.empty()) return false;
  table.first_line = lines[0];
  table.sample.assign(rows.begin(), rows.end());
  // R writes no header over the names of its rows.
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
