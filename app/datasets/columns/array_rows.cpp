#include "app/datasets/columns/array_rows.h"

#include <algorithm>
#include <numeric>

#include "app/datasets/columns/row_encoder.h"
#include "app/samples/picture.h"
#include "app/samples/table_inputs.h"
#include "data/image_view.h"
#include "runtime/system/fail.h"

namespace convlet {

ArrayRows::ArrayRows(const Array& array)
    : origin_{array.values.name}, rows_(array.shape[0]), columns_(array.shape.back()) {
  std::iota(rows_.begin(), rows_.end(), 0);
  for (Column& column : columns_) {
    column.kind = Column::Kind::numbers;
    column.numbers.reserve(rows_.size());
  }
  for_each_row_of_numbers(array, [&](std::span<const double> row) {
    for (std::size_t c = 0; c < row.size(); ++c) columns_[c].numbers.push_back(row[c]);
  });
}

std::vector<ColumnSpec> ArrayRows::detect(std::vector<ColumnSpec> given) const {
  const bool is_new = given.empty();
  TableSpec table{is_new ? std::vector<ColumnSpec>(columns_.size()) : std::move(given)};
  for (std::size_t c = 0; const Cells& cells : inputs_for(table)) {
    ColumnSpec& spec = table.inputs[c++];
    detect_format(cells, {}, spec, {});
    const std::vector<double> values = read_numbers(cells, spec, ',');
    if (is_new) spec.clip = outlier_limits(values);
    measure_column(values, spec);
    spec.marks_missing = false;  // so that the network has an input for each column, and no more
  }
  return table.inputs;
}

std::vector<Cells> ArrayRows::inputs_for(const TableSpec& spec) const {
  check_takes_numbers(spec, columns_.size(), origin_.name);
  std::vector<Cells> all;
  all.reserve(columns_.size());
  for (const Column& column : columns_)
    all.push_back({column, rows_, origin_, std::to_string(all.size() + 1)});
  return all;
}

Images rows_from_memory(const ImageView& view, const TableSpec& spec, const Warn& warn) {
  const ImageShape shape = shape_of_rows(spec);
  TableSpec encoded;
  if (view.shape == shape && !takes_numbers(spec, shape.channels))
    for (const double offset : input_offsets(spec)) encoded.inputs.push_back({.offset = offset});
  const TableSpec& table = encoded.inputs.empty() ? spec : encoded;

  ArrayView array = array_of(view);
  array.shape = {array.shape[0], std::max(view.shape.channels, 0)};
  const ArrayRows rows(array_in_memory("the array", array));
  RowEncoder encoder(table, rows.inputs_for(table));
  Images images(shape, SIZE_MAX, DType::f32);
  encoder.encode_all(images);
  encoder.warn_of_bad_cells(warn, false);
  return images;
}

bool takes_numbers(const TableSpec& spec, std::size_t columns) {
  return columns == spec.inputs.size() && spec.names_of(ColumnType::number).size() == columns;
}

void check_takes_numbers(const TableSpec& spec, std::size_t columns, const std::string& name) {
  if (!takes_numbers(spec, spec.inputs.size()))
    fail(
        "{} has only numbers, but the model was trained on a table with text or dates; give a "
        "table with the same columns",
        name);
  if (columns != spec.inputs.size())
    fail("{} has {} columns, not {}; give those of the training rows, in their order", name,
         columns, spec.inputs.size());
}

}  // namespace convlet
