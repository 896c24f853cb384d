// Tells a table of features from one that lists images or holds their pixels, and finds its header.
#include <algorithm>
#include <cmath>
#include <set>

#include "data/readers/pixel_values.h"
#include "data/readers/table.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

bool lists_images(const Table& table) {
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
  if (table.width >= Table::usual_pixel_columns) return true;
  const auto fits = [](std::size_t count) {
    return count > 1 && shape_with(static_cast<int>(count), {});
  };
  const auto could_be_byte = [](const std::string& cell) {
    const double number = number_in(cell).value_or(0);
    return std::isnan(number) || (number == std::floor(number) && number >= 0 && number <= 255);
  };
  return (fits(table.width) || fits(table.width - 1) || fits(unnamed)) &&
         (table.width >= 16 || std::ranges::all_of(table.sample, [&](const Csv::Row& row) {
            return std::ranges::all_of(row, could_be_byte);
          }));
}

}  // namespace

bool is_about_images(const Table& table, const DatasetOptions& options) {
  if (table.kind == Table::Kind::manifest) return lists_images(table);
  return table.kind == Table::Kind::pixel_cell || holds_pixel_columns(table, options);
}

bool heads_features(std::span<const Csv::Row> rows, Thousands thousands) {
  std::size_t numeric = 0, numbers_above = 0;
  bool counts_columns = rows[0].size() > 2;
  for (std::size_t c = 0; c < rows[0].size(); ++c) {
    const auto has_number = [&](const Csv::Row& row) {
      return quantity_in(cell_of(row, c), thousands).has_value();
    };
    counts_columns =
        counts_columns && (rows[0][c] == std::to_string(c) || !has_number(rows[0]) ||
                           (rows[0][0].empty() && rows[0][c] == std::to_string(c - 1)));
    if (rows.size() > 1 && std::ranges::none_of(rows.subspan(1), has_number)) continue;
    ++numeric;
    numbers_above += has_number(rows[0]) ? 1 : 0;
  }
  return counts_columns || 2 * numbers_above <= numeric;
}

}  // namespace convlet
