// Tells a table of features from one that lists images or holds their pixels.
#include <algorithm>
#include <set>

#include "app/datasets/layouts/labelling.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// A column that counts 1, 2, 3 beside feature columns is a row index, and not 1.png, 2.png, 3.png.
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
  const bool is_narrow = table.width <= (Labelling::named_split(table, options) ? 3 : 2);
  const bool has_features = !options.target.empty() && table.width > options.target.size() + 2;
  if (std::ranges::any_of(cells, names_an_image))
    return is_narrow || table.share_found > 0 ||
           !(has_features || contains(*cells.rbegin(), "://"));
  // Do not treat a numeric feature column as image ids.
  if (table.share_found > 0)
    return is_narrow || (table.share_found > 0.5 && 2 * cells.size() > table.sample.size());
  // It looks like a manifest, so read it as one, and report the missing images.
  return table.column(image_column_names) == table.image_column &&
         (is_narrow || table.looks_one_hot());
}

}  // namespace

bool is_about_images(const Table& table, const Search& search) {
  if (table.kind == Table::Kind::manifest) return lists_images(table, search.options);
  return table.kind == Table::Kind::pixel_cell || has_pixel_columns(table, search);
}

}  // namespace convlet
