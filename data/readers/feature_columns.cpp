// Tells what each column of a table of features holds, and leaves out those that cannot help.
#include <algorithm>
#include <cmath>
#include <map>

#include "data/classes.h"
#include "data/collector.h"
#include "data/readers/table.h"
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
  };

  std::map<std::string, Value> values;  // by key_of_category, up to `most_values`
  std::size_t rows = 0, missing = 0, numbers = 0, dates = 0;
  double sum = 0, last = 0;
  bool counts_rows = true;

  void add(const std::string& cell, Thousands thousands) {
    ++rows;
    if (values.size() < most_values)
      ++values.try_emplace(key_of_category(cell), Value{is_missing(cell) ? "" : cell})
            .first->second.rows;
    const std::optional<double> number = quantity_in(cell, thousands);
    const std::optional<double> date = number ? std::nullopt : date_in(cell);
    missing += is_missing(cell) ? 1 : 0;
    numbers += number ? 1 : 0;
    dates += date ? 1 : 0;
    sum += number.value_or(date.value_or(0));
    counts_rows = counts_rows && (rows == 1 ? number == 0 || number == 1 : number == last + 1);
    last = number.value_or(0);
  }

  bool mostly_differ() const {
    return values.size() == most_values || 2 * values.size() > rows - missing;
  }

  /// A few words among many numbers are slips, but beside 0, 1 and 2 the cell 3+ is a category.
  bool is_mostly(std::size_t count) const {
    const std::size_t filled = rows - missing;
    return count == filled || (10 * count >= 9 * filled && values.size() > 12);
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
};

bool is_named_as_id(const Table& table, std::size_t column) {
  if (table.header.empty()) return false;
  const std::string& name = cell_of(table.header, column);
  const std::vector<std::string> words = words_of(name);
  return table.is_index(column) || name.ends_with("Id") ||
         (name.ends_with("ID") && name.size() > 2 && name[name.size() - 3] >= 'a') ||
         (!words.empty() && (words.front() == "id" || words.back() == "id")) ||
         is_one_of(cell_of(table.keys, column),
                   {"idx", "uid", "uuid", "no", "row", "rownumber", "serialno"});
}

}  // namespace

std::string key_of_category(const std::string& cell) {
  if (is_missing(cell)) return {};
  // 3 is written 3.0 by pandas once its column has a gap.
  const std::optional<double> number = parse_number<double>(cell);
  return number ? fmt::format("{}", *number) : without_case(cell);
}

std::vector<TableColumn> survey_columns(const Table& table, std::vector<std::size_t>& columns,
                                        const RowFilter& is_wanted, const Collector& collector) {
  std::vector<ColumnSurvey> surveys(columns.size());
  table.for_each_row([&](const Csv& csv) {
    if (!is_wanted(csv)) return;
    for (std::size_t i = 0; i < columns.size(); ++i)
      surveys[i].add(cell_of(csv.row(), columns[i]), table.thousands);
  });

  std::vector<TableColumn> inputs;
  std::map<std::string, std::vector<std::size_t>> left_out;  // by the reason
  const bool is_alone = columns.size() == 1;
  for (std::size_t i = 0; const std::size_t c : std::exchange(columns, {})) {
    const ColumnSurvey& survey = surveys[i++];
    const bool is_id = is_named_as_id(table, c);
    TableColumn column{cell_of(table.header, c)};
    column.is_date = survey.dates > 0 && survey.is_mostly(survey.dates);
    const bool is_text = is_id || !(column.is_date || survey.is_mostly(survey.numbers));
    if (is_text) column.categories = survey.categories();

    const bool counts_rows = survey.counts_rows && survey.rows >= 20 && !is_alone;
    const char* reason = nullptr;
    if (survey.values.size() < 2 && !table.header.empty())
      reason = "being the same in every row";
    else if ((is_id && survey.mostly_differ()) || (counts_rows && c == 0 && !table.header.empty()))
      reason = "being an id";
    else if (is_text &&
             (column.categories.empty() || (survey.mostly_differ() && survey.values.size() > 20)))
      reason = "being text that few rows share";
    if (reason != nullptr) {
      left_out[reason].push_back(c);
      continue;
    }
    if (!is_utf8(column.name)) not_utf8(table.path);
    if (!is_text) {
      const std::size_t known = survey.numbers + survey.dates;
      column.fill = survey.sum / static_cast<double>(std::max<std::size_t>(known, 1));
      column.marks_missing = known < survey.rows;
    }
    // Without a header, a column is known again by its number.
    if (table.header.empty()) column.name = std::to_string(c + 1);
    inputs.push_back(std::move(column));
    columns.push_back(c);
  }
  for (const auto& [reason, which] : left_out)
    collector.warn(fmt::format("in {}, the column{} {} {} left out for {}", table.path.string(),
                               which.size() > 1 ? "s" : "", table.titles(which),
                               which.size() > 1 ? "are" : "is", reason));
  if (inputs.empty())
    fail("{} has no column to learn from; add some with numbers or categories",
         table.path.string());
  return inputs;
}

}  // namespace convlet
