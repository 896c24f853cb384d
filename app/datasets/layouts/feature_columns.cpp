// Tells what each column of a table of features holds, and leaves out those that cannot help.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "app/datasets/layouts/table.h"
#include "app/datasets/load/collector.h"
#include "app/datasets/load/groups.h"
#include "data/classes.h"
#include "data/table_layout.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// Rarer ones share the row of zeros.
constexpr std::size_t max_categories = 100;

struct ColumnSurvey {
  static constexpr std::size_t most_values = 5000;
  struct Value {
    std::string spelling;
    std::size_t rows = 0;
    std::string group{};  // the group of all those rows; empty if they lie in several
  };

  std::map<std::string, Value> values;  // by key_of_category, up to `most_values`
  std::size_t rows = 0, missing = 0;
  std::vector<double> numbers;
  std::array<std::vector<double>, 2> dates;  // by whether they are read with the day first

  void add(const std::string& cell, Thousands thousands, const std::string& group) {
    ++rows;
    if (values.size() < most_values) {
      Value& value = values.try_emplace(key_of_category(cell), Value{is_missing(cell) ? "" : cell})
                         .first->second;
      if (value.rows++ == 0) value.group = group;
      if (value.group != group) value.group.clear();
    }
    missing += is_missing(cell) ? 1 : 0;
    if (const auto number = quantity_in(cell, thousands)) return numbers.push_back(*number);
    for (const bool day_first : {false, true})
      if (const auto date = date_in(cell, day_first)) dates.at(day_first ? 1 : 0).push_back(*date);
  }

  bool mostly_differ() const {
    return values.size() == most_values || 2 * values.size() > rows - missing;
  }

  /// Whether nearly every value that repeats belongs to one group alone, as patients' names do.
  bool identifies_groups() const {
    constexpr std::size_t fewest_values = 5;
    std::size_t repeated = 0, in_one_group = 0;
    for (const auto& [key, value] : values) {
      repeated += value.rows > 1 ? 1 : 0;
      in_one_group += value.rows > 1 && !value.group.empty() ? 1 : 0;
    }
    return in_one_group >= fewest_values && 5 * in_one_group >= 4 * repeated;
  }

  /// A few words among many numbers are slips, but beside 0, 1 and 2 the cell 3+ is a category.
  bool is_mostly(const std::vector<double>& read) const {
    const std::size_t filled = rows - missing;
    return !read.empty() &&
           (read.size() == filled || (10 * read.size() >= 9 * filled && values.size() > 12));
  }

  std::vector<std::string> categories() const {
    std::vector<Value> common;
    for (const auto& [key, value] : values)
      if (value.rows > 1 && is_utf8(value.spelling)) common.push_back(value);
    std::ranges::stable_sort(common, std::greater{}, &Value::rows);
    std::vector<std::string> names;
    for (const Value& value : std::span(common).first(std::min(common.size(), max_categories)))
      names.push_back(value.spelling);
    std::ranges::sort(names);
    return names;
  }

  TableColumn column(bool is_id) const {
    TableColumn found;
    found.day_first = dates[1].size() > dates[0].size();
    const std::vector<double>& days = dates.at(found.day_first ? 1 : 0);
    found.is_date = is_mostly(days);
    if (is_id || !(found.is_date || is_mostly(numbers))) return {.categories = categories()};
    const std::vector<double>& known = found.is_date ? days : numbers;
    std::tie(found.least, found.most) = plausible_range(known);
    for (const double number : known) found.fill += std::clamp(number, found.least, found.most);
    found.fill /= static_cast<double>(known.size());
    found.marks_missing = known.size() < rows;
    return found;
  }
};

bool is_named_as_id(const Table& table, std::size_t column) {
  if (table.header.empty()) return false;
  const std::string& name = cell_of(table.header, column);
  const std::vector<std::string> words = words_of(name);
  return table.is_index(column) || name.ends_with("Id") || name == "#" ||
         (name.ends_with("ID") && name.size() > 2 && name[name.size() - 3] >= 'a') ||
         (!words.empty() && (words.front() == "id" || words.back() == "id")) ||
         is_one_of(cell_of(table.keys, column),
                   {"idx", "uid", "uuid", "no", "nr", "sno", "srno", "serialno", "obs", "row",
                    "rownames", "rownumber"});
}

}  // namespace

std::string key_of_category(const std::string& cell) {
  if (is_missing(cell)) return {};
  // 3 is written 3.0 by pandas once its column has a gap.
  const std::optional<double> number = parse_number<double>(cell);
  return number ? fmt::format("{}", *number) : without_case(cell);
}

void survey_columns(const Table& table, std::vector<std::size_t>& columns,
                    const GroupColumns& groups, const RowFilter& is_wanted, Collector& collector) {
  std::vector<ColumnSurvey> surveys(columns.size());
  table.for_each_row([&](const Csv& csv) {
    if (!is_wanted(csv)) return;
    const std::string group = groups.group ? key_of_group(cell_of(csv.row(), *groups.group)) : "";
    for (std::size_t i = 0; i < columns.size(); ++i)
      surveys[i].add(cell_of(csv.row(), columns[i]), table.thousands, group);
  });

  TableLayout& layout = collector.table;
  layout.has_decimal_commas = table.thousands == Thousands::point;
  layout.width_without_header = table.header.empty() ? static_cast<int>(table.width) : 0;
  std::map<std::string, std::vector<std::size_t>> left_out;  // by the reason
  for (std::size_t i = 0; const std::size_t c : std::exchange(columns, {})) {
    const ColumnSurvey& survey = surveys[i++];
    const std::string& header = cell_of(table.header, c);
    if (!is_utf8(header)) not_utf8(table.path);
    const bool is_id = is_named_as_id(table, c);
    TableColumn column = survey.column(is_id);
    const bool is_text = !column.categories.empty() || column.least == -HUGE_VAL;
    // The data's description names such a column, so it needs no warning.
    const bool gives_groups = c == groups.group && survey.values.size() < survey.rows;
    if (survey.values.size() < 2) {
      left_out["being the same in every row"].push_back(c);
    } else if (is_id && survey.mostly_differ()) {
      if (!gives_groups) left_out["being an id; rename it if it is none"].push_back(c);
      if (layout.id.empty()) layout.id = header;
    } else if (groups.has(c)) {
      if (!gives_groups)
        left_out[groups.is_named && c != groups.group
                     ? "naming a person or a recording; those are not the groups, so they may lie "
                       "on both sides of a split"
                     : "naming a person or a recording"]
            .push_back(c);
    } else if (is_text && survey.identifies_groups()) {
      left_out["identifying the groups, as a patient's name does"].push_back(c);
    } else if (is_text && (column.categories.empty() ||
                           (survey.mostly_differ() && survey.values.size() > 20))) {
      left_out["being text that few rows share"].push_back(c);
    } else {
      if (!header.empty() && std::ranges::count(table.header, header) > 1)
        fail("{} has two columns headed '{}'; rename one", table.path.string(), printable(header));
      column.name = header.empty() ? std::to_string(c + 1) : header;
      layout.inputs.push_back(std::move(column));
      columns.push_back(c);
    }
  }
  for (const auto& [reason, which] : left_out)
    collector.warn(fmt::format("in {}, the column{} {} {} left out for {}", table.path.string(),
                               which.size() > 1 ? "s" : "", table.titles(which),
                               which.size() > 1 ? "are" : "is", reason));
  if (columns.empty())
    fail("{} has no column to learn from; add some with numbers or categories",
         table.path.string());
}

}  // namespace convlet
