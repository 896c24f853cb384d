#include "app/datasets/layouts/row_encoder.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "app/datasets/load/collector.h"
#include "data/table_layout.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// A spreadsheet rewrites dates in its own order, so this table may differ from the training table.
bool has_day_first(const Table& table, std::size_t column, bool in_training) {
  std::int64_t lead = 0;
  table.for_each_row([&](const Csv& csv) {
    const std::string& cell = cell_of(csv.row(), column);
    lead += (date_in(cell, true) ? 1 : 0) - (date_in(cell, false) ? 1 : 0);
  });
  return lead == 0 ? in_training : lead > 0;
}

}  // namespace

RowEncoder::RowEncoder(const Table& table, const TableLayout& layout,
                       std::vector<std::size_t> columns)
    : table_(table), layout_(layout), columns_(std::move(columns)), places_(columns_.size()) {
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const TableColumn& column = layout.inputs[i];
    for (const std::string& category : column.categories)
      places_[i].emplace(key_of_category(category), places_[i].size());
    day_first_.push_back(column.is_date && has_day_first(table, columns_[i], column.day_first));
  }
}

void RowEncoder::Faults::add(const Csv& csv, std::size_t column) {
  columns.insert(column);
  if (cells++ > 0) return;
  line = csv.line();
  first = cell_of(csv.row(), column);
}

void RowEncoder::encode(const Csv& csv, std::span<float> inputs) {
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const std::string& cell = cell_of(csv.row(), columns_[i]);
    const std::size_t count = input_count(layout_.inputs[i]);
    if (is_missing(cell)) missing_.add(csv, columns_[i]);
    if (places_[i].empty())
      encode_number(csv, i, inputs.first(count));
    else if (const auto found = places_[i].find(key_of_category(cell)); found != places_[i].end())
      inputs[found->second] = 1;
    else if (!is_missing(cell))
      unknown_.add(csv, columns_[i]);
    inputs = inputs.subspan(count);
  }
  ++rows_;
}

void RowEncoder::encode_number(const Csv& csv, std::size_t index, std::span<float> inputs) {
  const TableColumn& column = layout_.inputs[index];
  const std::string& cell = cell_of(csv.row(), columns_[index]);
  const std::optional<double> number =
      column.is_date ? date_in(cell, day_first_[index]) : quantity_in(cell, table_.thousands);
  if (!number) {
    inputs[0] = stand_in(column, rows_);
    if (column.marks_missing) inputs.back() = 1;
    if (!is_missing(cell)) unreadable_.add(csv, columns_[index]);
    return;
  }
  if (*number < column.least || *number > column.most) outlying_.add(csv, columns_[index]);
  inputs[0] = static_cast<float>(std::clamp(*number, column.least, column.most));
  for (std::size_t i = 0; i < days_in_cycles.size() && column.is_date; ++i) {
    const double angle = 2 * std::numbers::pi * std::fmod(*number / days_in_cycles[i], 1);
    inputs[1 + 2 * i] = static_cast<float>(std::sin(angle));
    inputs[2 + 2 * i] = static_cast<float>(std::cos(angle));
  }
}

void RowEncoder::tell(const Collector& collector, bool made_layout) const {
  const auto warn = [&](const Faults& faults, const char* what, const char* treatment) {
    if (faults.cells == 0) return;
    collector.warn(fmt::format(
        "{} has {} {} cell{} in {} ({}line {}{}); {}", table_.path.string(), faults.cells, what,
        faults.cells > 1 ? "s" : "", table_.titles({faults.columns.begin(), faults.columns.end()}),
        faults.cells > 1 ? "the first on " : "", faults.line,
        faults.first.empty() ? "" : ": '" + printable(faults.first, 40) + "'", treatment));
  };
  warn(missing_, "missing",
       "a missing number gets the training rows' mean, and missing text is a category");
  warn(unreadable_, "unreadable",
       "what is not a number or a date as in the training rows counts as missing");
  warn(outlying_, "outlying",
       made_layout ? "such a number is pulled in towards the others, so correct it if it is a slip"
                   : "such a number is pulled in towards the training rows', so do not trust its "
                     "row's prediction or std");
  if (!made_layout) warn(unknown_, "unfamiliar", "a category that was not learnt counts as none");
}

}  // namespace convlet
