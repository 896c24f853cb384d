// Tells a table of features from one that lists images or holds their pixels, and finds its header.
#include <algorithm>
#include <cmath>
#include <set>

#include "app/datasets/layouts/pixel_values.h"
#include "app/datasets/layouts/table.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// Rows that count 1, 2, 3 beside columns to learn from are not about 1.png, 2.png and 3.png.
bool has_numbered_rows_of_features(const Table& table, const DatasetOptions& options) {
  const auto number = [&](std::size_t row) {
    return parse_number<int>(cell_of(table.sample[row], table.image_column));
  };
  for (std::size_t row = 1; row < table.sample.size(); ++row)
    if (const auto before = number(row - 1); !before || number(row) != *before + 1LL) return false;
  return table.sample.size() > 1 && !options.target.empty() &&
         table.width > options.target.size() + 2;
}

bool lists_images(const Table& table, const DatasetOptions& options) {
  if (has_numbered_rows_of_features(table, options)) return false;
  std::set<std::string> cells;
  for (const Csv::Row& row : table.sample) cells.insert(cell_of(row, table.image_column));
  const bool is_narrow = table.width <= (Labelling::named_split(table) ? 3 : 2);
  if (std::ranges::any_of(cells, names_an_image))
    return is_narrow || table.share_found > 0 || !contains(*cells.rbegin(), "://");
  // A 3 among the bedrooms does not mean 3.png.
  if (table.share_found > 0)
    return is_narrow || (table.share_found > 0.5 && 2 * cells.size() > table.sample.size());
  // Its images are missing, which is then the fault to report.
  return table.column(image_column_names) == table.image_column &&
         (is_narrow || table.looks_one_hot());
}

bool holds_pixel_columns(const Table& table, const DatasetOptions& options) {
  const auto count_keys = [&](const auto& matches) {
    return static_cast<std::size_t>(std::ranges::count_if(table.keys, matches));
  };
  if (2 * count_keys([](const std::string& key) { return contains(key, "pix"); }) > table.width)
    return true;
  if (!options.target.empty() ||
      options.objective.value_or(ObjectiveKind::classification) != ObjectiveKind::classification)
    return false;
  const std::size_t unnamed = count_keys([](const std::string& key) {
    return (key.size() == 1 && key != "y") || key.find_first_of("0123456789") != std::string::npos;
  });
  if (!table.header.empty() && 2 * unnamed <= table.width) return table.width > 256;
  if (table.width > 256) return true;
  const auto fits = [](std::size_t count) {
    return count > 1 && shape_with(static_cast<int>(count), {});
  };
  // Very few columns pass for pixels only if they are whole numbers.
  const auto could_be_pixel = [&](const std::string& cell) {
    const double number = number_in(cell).value_or(0);
    return std::isnan(number) ||
           (number == std::floor(number) ? number >= -1
                                         : table.width >= 16 && number >= -1 && number <= 255);
  };
  return (table.width >= Table::usual_pixel_columns || fits(table.width) || fits(table.width - 1) ||
          fits(unnamed)) &&
         std::ranges::all_of(table.sample, [&](const Csv::Row& row) {
           return std::ranges::all_of(row, could_be_pixel);
         });
}

}  // namespace

bool is_about_images(const Table& table, const DatasetOptions& options) {
  if (table.kind == Table::Kind::manifest) return lists_images(table, options);
  return table.kind == Table::Kind::pixel_cell || holds_pixel_columns(table, options);
}

bool heads_features(std::span<const Csv::Row> rows, Thousands thousands,
                    const DatasetOptions& options) {
  const Csv::Row& first = rows[0];
  const auto is_there = [&](const std::string& name) {
    return std::ranges::count(first, name) > 0;
  };
  const TableLayout& layout = options.table;
  if (std::ranges::any_of(options.target,
                          [&](const auto& name) { return !number_in(name) && is_there(name); }) ||
      (!layout.inputs.empty() && layout.width_without_header == 0 &&
       std::ranges::all_of(layout.inputs, is_there, &TableColumn::name)))
    return true;

  std::size_t numeric = 0, numbers_above = 0, counting = 0;
  for (std::size_t c = 0; c < first.size(); ++c) {
    const auto has_number = [&](const Csv::Row& row) {
      return quantity_in(cell_of(row, c), thousands).has_value();
    };
    if (rows.size() > 1 && std::ranges::none_of(rows.subspan(1), has_number)) continue;
    if (rows.size() > 2 && std::ranges::all_of(rows.subspan(1), has_number) && !has_number(first) &&
        !is_missing(first[c]))
      return true;
    ++numeric;
    numbers_above += has_number(first) ? 1 : 0;
    counting +=
        first[c] == std::to_string(counting) ? 1 : 0;  // as pandas heads columns that have no names
  }
  return 2 * numbers_above <= numeric || (counting > 2 && counting == numbers_above);
}

}  // namespace convlet
