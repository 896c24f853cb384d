// A table with an image in each row, as on Kaggle.
#include <algorithm>
#include <map>

#include "data/readers/csv.h"
#include "data/readers/pixel_values.h"
#include "data/source.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

struct Columns {
  std::size_t width;
  std::vector<std::size_t> pixels{};
  std::optional<std::size_t> label{};
};

/// With no header to say, the label is first, unless the last column is clearly more like one. A
/// pixel in a corner is either nearly always the same or has many values.
bool label_is_last(const Table& table, std::size_t first, std::size_t last) {
  constexpr std::size_t most_values = 10'000;
  std::map<std::string, int> firsts;
  std::map<std::string, int> lasts;
  int rows = 0;
  table.for_each_row([&](const Csv& csv) {
    if (csv.row().size() <= last || firsts.size() + lasts.size() > most_values) return;
    ++rows;
    ++firsts[csv.row()[first]];
    ++lasts[csv.row()[last]];
  });
  const auto varies = [&](const std::map<std::string, int>& counts) {
    return std::ranges::all_of(counts,
                               [&](const auto& value) { return value.second < 0.8 * rows; });
  };
  if (!number_in(table.first_row[first])) return false;
  return (last < table.first_row.size() && !number_in(table.first_row[last])) ||
         (varies(lasts) && (!varies(firsts) || firsts.size() > 2 * lasts.size()));
}

Columns columns_of(const Table& table, const Collector& collector) {
  Columns columns{std::max(table.header.size(), table.first_row.size()), {}, table.label_column()};
  for (std::size_t c = 0; c < columns.width; ++c)
    if (c != columns.label && !table.is_index(c)) columns.pixels.push_back(c);
  const auto fits = [&](std::size_t count) {
    return shape_with(static_cast<int>(count), collector.options().shape).has_value();
  };
  std::vector<std::size_t>& pixels = columns.pixels;
  if (columns.label && !fits(pixels.size())) {
    // Such as one of remarks.
    std::vector numeric = pixels;
    std::erase_if(numeric, [&](std::size_t c) {
      return c >= table.first_row.size() || !number_in(table.first_row[c]);
    });
    if (fits(numeric.size())) {
      collector.warn(fmt::format("{} columns of {} hold no numbers, and are left out",
                                 pixels.size() - numeric.size(), table.path.string()));
      pixels = numeric;
    }
  }
  if (columns.label || pixels.size() < 2 || pixels[0] >= table.first_row.size() ||
      fits(pixels.size()) || !fits(pixels.size() - 1))
    return columns;
  const bool last = label_is_last(table, pixels.front(), pixels.back());
  if (last)
    collector.warn(fmt::format(
        "the last column of {} is taken for the label; head the right one 'label' if that is wrong",
        table.path.string()));
  columns.label = last ? pixels.back() : pixels.front();
  std::erase(pixels, *columns.label);
  return columns;
}

double pixel_in(const Csv& csv, std::size_t column) {
  const std::string& cell = csv.row()[column];
  if (cell.empty())
    csv.fail_here(fmt::format("column {} is empty; give every pixel a value", column + 1));
  const std::optional<double> value = number_in(cell);
  if (!value || !std::isfinite(*value))
    csv.fail_here(fmt::format("'{}' in column {} is not a number; give every pixel a finite value",
                              printable(cell), column + 1));
  return *value;
}

Labels read_rows(const Table& table, Collector& collector) {
  const Columns columns = columns_of(table, collector);
  const ImageShape shape =
      shape_of_flat(table.path.string(), static_cast<int>(columns.pixels.size()), collector);

  Labels labels;
  PixelRange range;
  table.for_each_row([&](const Csv& csv) {
    const std::size_t cells = csv.row().size();
    if (cells > columns.width || cells <= columns.pixels.back())
      csv.fail_here(fmt::format("there are {} cells, not {}; give every row all its columns", cells,
                                columns.width));
    labels.add(columns.label ? label_in(csv, *columns.label) : "");
    for (const std::size_t column : columns.pixels) range.add(pixel_in(csv, column));
  });
  range.settle(table.path.string(), false, collector);

  collector.expect(table.path.string(), shape, labels.of_image.size());
  table.for_each_row([&](const Csv& csv) {
    Picture picture{shape, Pixels(columns.pixels.size())};
    for (std::size_t i = 0; i < picture.pixels.size(); ++i)
      picture.pixels[i] = range.to_byte(pixel_in(csv, columns.pixels[i]));
    collector.add(std::move(picture));
  });
  return labels;
}

}  // namespace

Source pixel_table(const Table& table) {
  return {.name = table.path.string(),
          .how_to_label = "add a column headed 'label'",
          .read = [table](Collector& collector) { return read_rows(table, collector); },
          .typed_labels = true,
          .emnist = lower_case(table.path.filename().string()).starts_with("emnist")};
}

}  // namespace convlet
