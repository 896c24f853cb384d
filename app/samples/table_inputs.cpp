#include "app/samples/table_inputs.h"

#include <algorithm>

namespace convlet {

std::string to_string(ColumnType type) {
  return std::array{"number", "category", "date", "time", "target", "split", "id", "ignored"}.at(
      static_cast<std::size_t>(type));
}

std::vector<std::string> TableSpec::names_of(ColumnType type) const {
  std::vector<std::string> names;
  for (const ColumnSpec& column : type < ColumnType::target ? inputs : others)
    if (column.type == type) names.push_back(column.name);
  return names;
}

int input_count(const ColumnSpec& column) {
  if (const int count = static_cast<int>(column.categories.size());
      column.type == ColumnType::category)
    return count <= most_own_categories ? count : most_own_categories + 2 * shared_block_size;
  const int cycles = column.type == ColumnType::date   ? static_cast<int>(days_in_cycles.size())
                     : column.type == ColumnType::time ? 1
                                                       : 0;
  return 1 + 2 * cycles + (column.marks_missing ? 1 : 0);
}

ImageShape shape_of_rows(const TableSpec& table) {
  ImageShape shape{0, 1, 1};
  for (const ColumnSpec& column : table.inputs) shape.channels += input_count(column);
  return shape;
}

bool have_same_inputs(const TableSpec& a, const TableSpec& b) {
  return std::ranges::equal(a.inputs, b.inputs, [](const ColumnSpec& x, const ColumnSpec& y) {
    return (x.name == y.name || x.name.empty() || y.name.empty()) && x.categories == y.categories &&
           x.offset == y.offset && input_count(x) == input_count(y);
  });
}

std::vector<bool> numeric_inputs(const TableSpec& table) {
  std::vector<bool> flags;
  for (const ColumnSpec& column : table.inputs) {
    flags.push_back(column.type != ColumnType::category);
    flags.resize(flags.size() + input_count(column) - 1);
  }
  return flags;
}

std::vector<double> input_offsets(const TableSpec& table) {
  std::vector<double> offsets;
  for (const ColumnSpec& column : table.inputs) {
    offsets.push_back(column.offset);
    offsets.resize(offsets.size() + input_count(column) - 1);
  }
  return offsets;
}

}  // namespace convlet
