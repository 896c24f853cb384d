#include "data/table_layout.h"

#include <cmath>

#include "runtime/system/fail.h"

namespace convlet {

int input_count(const TableColumn& column) {
  if (!column.categories.empty()) return static_cast<int>(column.categories.size());
  return column.marks_missing ? 2 : 1;
}

ImageShape shape_of_rows(const TableLayout& layout) {
  ImageShape shape{0, 1, 1};
  for (const TableColumn& column : layout.inputs) shape.channels += input_count(column);
  return shape;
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
    if (!column.categories.empty() || column.marks_missing)
      fail(
          "{} has only numbers, but the model was trained on a table with text or missing cells; "
          "give a table with the same columns",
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
