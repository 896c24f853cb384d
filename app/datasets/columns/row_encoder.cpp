#include "app/datasets/columns/row_encoder.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numbers>

#include "app/samples/table_inputs.h"
#include "data/pixel_types.h"
#include "runtime/system/text.h"

namespace convlet {

RowEncoder::RowEncoder(const TableSpec& table, std::vector<Cells> columns)
    : table_(table), columns_(std::move(columns)) {
  for (const Cells& cells : columns_) {
    const ColumnSpec& spec = table.inputs[values_.size()];
    if (spec.type != ColumnType::category) {
      values_.push_back(read_numbers(cells, spec, table.separator));
      continue;
    }
    CategoryIndex categories(spec);
    std::vector<double>& places = values_.emplace_back();
    for (const int row : cells.rows) places.push_back(categories.find(cells.column.cell(row)));
  }
}

void RowEncoder::BadCells::add(std::size_t column, std::size_t index) {
  columns.insert(column);
  if (cells++ == 0) first_column = column, first_index = index;
}

void RowEncoder::encode_all(Images& to) {
  Pixels row(to.image_bytes());
  for (std::size_t i = 0; i < columns_[0].rows.size(); ++i) {
    encode(i, values_in<float>(row));
    to.append(row);
  }
}

void RowEncoder::encode(std::size_t index, std::span<float> inputs) {
  std::ranges::fill(inputs, 0);
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    const ColumnSpec& spec = table_.inputs[column];
    const std::span own = inputs.first(input_count(spec));
    if (spec.type == ColumnType::category)
      encode_category(column, index, own);
    else
      encode_number(column, index, own);
    inputs = inputs.subspan(own.size());
  }
}

void RowEncoder::encode_category(std::size_t column, std::size_t index, std::span<float> inputs) {
  const int place = static_cast<int>(values_[column][index]);
  if (place == CategoryIndex::unknown) {
    const Cells& cells = columns_[column];
    const std::string cell = cells.column.cell(cells.rows[index]);
    cells.origin.check_utf8(cell);
    (is_missing(cell) ? missing_ : unknown_).add(column, index);
  } else if (place < most_own_categories) {
    inputs[place] = 1;
    if (table_.inputs[column].categories[place].empty()) missing_.add(column, index);
  } else {
    const int rare = place - most_own_categories;
    const std::span blocks = inputs.subspan(most_own_categories);
    blocks[rare % shared_block_size] = 1;
    blocks[shared_block_size + (rare + rare / shared_block_size) % shared_block_size] = 1;
  }
}

void RowEncoder::encode_number(std::size_t column, std::size_t index, std::span<float> inputs) {
  const ColumnSpec& spec = table_.inputs[column];
  const double number = values_[column][index];
  if (std::isnan(number)) {
    const Cells& cells = columns_[column];
    const int row = cells.rows[index];
    if (spec.is_required)
      cells.fail_at(row, "is missing, and this model has no fill value for it; fill it in");
    (cells.column.has_text() && !is_missing(cells.column.text(row)) &&
             !readings_of(cells.column.text(row), spec).any()
         ? words_
         : missing_)
        .add(column, index);
    inputs[0] = spec.fill ? static_cast<float>(*spec.fill - spec.offset) : NAN;
    if (spec.marks_missing) inputs.back() = 1;
    return;
  }
  const double margin = 3 * (spec.range.most - spec.range.least);
  if (!spec.clip.has(number))
    clipped_.add(column, index);
  else if (number < spec.range.least - margin || number > spec.range.most + margin)
    outlying_.add(column, index);
  inputs[0] = static_cast<float>(std::clamp(number, spec.clip.least, spec.clip.most) - spec.offset);
  const std::size_t cycles = (inputs.size() - 1) / 2;
  for (std::size_t i = 0; const double days : std::span(days_in_cycles).last(cycles)) {
    const double angle = 2 * std::numbers::pi * std::fmod(number / days, 1);
    inputs[++i] = static_cast<float>(std::sin(angle));
    inputs[++i] = static_cast<float>(std::cos(angle));
  }
}

void RowEncoder::warn_of_bad_cells(const Warn& warn, bool are_training_rows) const {
  const auto warn_of = [&](const BadCells& faults, const char* what, const char* treatment) {
    if (faults.cells == 0) return;
    constexpr std::size_t most_named = 12;
    std::vector<std::string_view> titles;
    for (const std::size_t column : faults.columns)
      if (titles.size() < most_named) titles.emplace_back(columns_[column].title);
    const Cells& cells = columns_[faults.first_column];
    const int row = cells.rows[faults.first_index];
    const std::string first = cells.column.cell(row);
    warn(fmt::format("{} has {} {} cell{} in column{} {}{} ({}{}{}); {}", cells.origin.name,
                     faults.cells, what, faults.cells > 1 ? "s" : "", titles.size() > 1 ? "s" : "",
                     fmt::join(titles, ", "), faults.columns.size() > most_named ? " and more" : "",
                     faults.cells > 1 ? "the first in " : "", cells.origin.place(row),
                     first.empty() ? "" : fmt::format(": '{}'", printable(first, 40)), treatment));
  };
  warn_of(missing_, "missing",
          "a missing number gets its column's fill or the training rows' mean, and missing text is "
          "a category");
  warn_of(words_, "unreadable", "a word among numbers or dates counts as missing");
  warn_of(clipped_, "outlying",
          are_training_rows ? "such a number is clipped, so correct it if it is a typo"
                            : "such a number is clipped, so do not trust its row's prediction");
  warn_of(outlying_, "outlying",
          "such a number is far from all the training rows', so do not trust its row's prediction");
  if (!are_training_rows)
    warn_of(unknown_, "unfamiliar", "a category that was not learnt counts as none");
}

}  // namespace convlet
