#include "data/table_layout.h"

#include <algorithm>
#include <cmath>

#include "runtime/system/fail.h"

namespace convlet {

int input_count(const TableColumn& column) {
  if (!column.categories.empty()) return static_cast<int>(column.categories.size());
  return 1 + (column.is_date ? 2 * static_cast<int>(days_in_cycles.size()) : 0) +
         (column.marks_missing ? 1 : 0);
}

ImageShape shape_of_rows(const TableLayout& layout) {
  ImageShape shape{0, 1, 1};
  for (const TableColumn& column : layout.inputs) shape.channels += input_count(column);
  return shape;
}

bool have_same_inputs(const TableLayout& a, const TableLayout& b) {
  return std::ranges::equal(a.inputs, b.inputs, [](const TableColumn& x, const TableColumn& y) {
    return (x.name == y.name || x.name.empty() || y.name.empty()) && x.categories == y.categories &&
           input_count(x) == input_count(y);
  });
}

std::pair<double, double> plausible_range(std::vector<double> numbers) {
  std::ranges::sort(numbers);
  const std::size_t odd = numbers.size() < 20 ? 0 : numbers.size() / 100 + 1;  // at either end
  double low = numbers[odd], high = numbers[numbers.size() - 1 - odd];
  if (low == high) low = numbers.front(), high = numbers.back();  // as in a column of rare marks
  return {low - 3 * (high - low), high + 3 * (high - low)};
}

TableLayout layout_of_numbers(std::span<const float> rows, std::size_t columns) {
  TableLayout layout{std::vector<TableColumn>(columns)};
  std::vector<double> counts(columns);
  for (std::size_t i = 0; i < rows.size(); ++i)
    if (double& mean = layout.inputs[i % columns].fill; !std::isnan(rows[i]))
      mean += (rows[i] - mean) / ++counts[i % columns];
  return layout;
}

void check_takes_numbers(const TableLayout& layout, std::size_t columns, const std::string& name) {
  for (const TableColumn& column : layout.inputs)
    if (!column.categories.empty() || input_count(column) > 1)
      fail(
          "{} has only numbers, but the model was trained on a table with text, dates or missing "
          "cells; give a table with the same columns",
          name);
  if (columns != layout.inputs.size())
    fail("{} has {} columns, not {}; give those of the training rows, in their order", name,
         columns, layout.inputs.size());
}

float stand_in(const TableColumn& column, std::size_t row) {
  if (std::isnan(column.fill))
    fail(
        "row {} of the data lacks a number, and an imported model does not know what could stand "
        "in for it; fill it in",
        row + 1);
  return static_cast<float>(column.fill);
}

std::vector<std::size_t> fill_missing(std::span<float> rows, const TableLayout& layout) {
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (!std::isnan(rows[i])) continue;
    rows[i] = stand_in(layout.inputs[i % layout.inputs.size()], i / layout.inputs.size());
    places.push_back(i);
  }
  return places;
}

void leave_marks_unscaled(const TableLayout& layout, Normalization& normalization) {
  int first = 0;
  for (const TableColumn& column : layout.inputs) {
    for (int i = column.categories.empty() ? 1 : 0; i < input_count(column); ++i)
      normalization.deviation[first + i] = 1;
    first += input_count(column);
  }
}

}  // namespace convlet
