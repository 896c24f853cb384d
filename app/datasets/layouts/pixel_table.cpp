// A table with an image in each row, as on Kaggle.
#include <algorithm>
#include <map>

#include "app/datasets/layouts/pixel_values.h"
#include "app/datasets/layouts/row_labels.h"
#include "app/datasets/load/targets.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

struct Columns {
  std::vector<std::size_t> pixels{};  // none if they are all in one cell
  std::vector<std::size_t> others{};
  std::vector<std::string> notes{};
  std::vector<std::string> warnings{};
};

/// Without a header the label is the first column, unless the last one looks more like a label. A
/// corner pixel is either nearly constant or has many distinct values.
bool label_is_last(const Table& table, std::size_t first, std::size_t last) {
  constexpr std::size_t most_values = 10'000;
  std::map<std::string, int> firsts;
  std::map<std::string, int> lasts;
  int rows = 0;
  table.load({first, last});
  const Column &first_cells = table.cells(first).column, &last_cells = table.cells(last).column;
  for (; rows < std::ssize(table.loaded->rows) && firsts.size() + lasts.size() <= most_values;
       ++rows) {
    ++firsts[first_cells.cell(rows)];
    ++lasts[last_cells.cell(rows)];
  }
  const auto varies = [&](const std::map<std::string, int>& counts) {
    return std::ranges::all_of(counts,
                               [&](const auto& value) { return value.second < 0.8 * rows; });
  };
  const Csv::Row& row = table.sample[0];
  if (!number_in(cell_of(row, first))) return false;
  return (last < row.size() && !number_in(row[last])) ||
         (varies(lasts) && (!varies(firsts) || firsts.size() > 2 * lasts.size()));
}

/// Splits a name into a pattern and numbers: "pixel12" gives "pixel#" and {12}, and "1x28" gives
/// "#x#" and {1, 28}.
std::pair<std::string, std::vector<std::uint64_t>> pattern_of(const std::string& name) {
  std::pair<std::string, std::vector<std::uint64_t>> result;
  auto& [pattern, numbers] = result;
  bool in_number = false;
  for (const char c : lower_case(name)) {
    const bool is_digit = c >= '0' && c <= '9';
    if (is_digit && !in_number) numbers.push_back(0);
    if (is_digit) numbers.back() = 10 * numbers.back() + (c - '0');
    if (!is_digit || !in_number) pattern += is_digit ? '#' : c;
    in_number = is_digit;
  }
  return result;
}

/// The columns whose names differ only in their numbers, if they are the majority.
std::vector<std::size_t> numbered_columns(const Table& table) {
  std::map<std::string, std::vector<std::size_t>> by_pattern;
  for (std::size_t c = 0; c < table.header.size(); ++c)
    if (const auto [pattern, numbers] = pattern_of(table.header[c]); !numbers.empty())
      by_pattern[pattern].push_back(c);
  for (const auto& [pattern, columns] : by_pattern)
    if (2 * columns.size() > table.width) return columns;
  return {};
}

/// Tools that sort columns by name leave them as pixel0, pixel1, pixel10.
void order_by_number(const Table& table, Columns& columns) {
  std::vector<std::size_t>& pixels = columns.pixels;
  if (pixels.empty() || !std::ranges::includes(numbered_columns(table), pixels)) return;
  const auto name = [&](std::size_t c) { return table.header[c]; };
  const auto numbers = [&](std::size_t c) { return pattern_of(table.header[c]).second; };
  // With two numbers in a name, either may be the row, so only an alphabetical order is changed.
  if (std::ranges::is_sorted(pixels, {}, numbers) ||
      (numbers(pixels[0]).size() > 1 && !std::ranges::is_sorted(pixels, {}, name)))
    return;
  std::ranges::stable_sort(pixels, {}, numbers);
  columns.notes.emplace_back("pixel columns put in the order of their numbers");
}

Columns columns_of(const Table& table, const GroupColumns& groups, const Search& search) {
  Columns columns;
  std::vector<std::size_t>& pixels = columns.pixels;
  const auto fits = [&](std::size_t count) {
    return shape_with(static_cast<int>(count), search.options.shape).has_value();
  };
  const std::optional<std::size_t> label = Labelling::named_label(table, search);
  const std::vector<std::size_t> named = Labelling::named_columns(table, search);
  for (std::size_t c = 0; c < table.width && table.kind == Table::Kind::pixel_columns; ++c)
    if (std::ranges::count(named, c) == 0 && !table.is_index(c) && !groups.has(c))
      pixels.push_back(c);

  std::vector<std::size_t> numbered;
  std::ranges::set_intersection(pixels, numbered_columns(table), std::back_inserter(numbered));
  std::vector numeric = pixels;
  std::erase_if(numeric, [&](std::size_t c) {
    return std::ranges::none_of(
        table.sample, [&](const Csv::Row& row) { return number_in(cell_of(row, c)).has_value(); });
  });
  if (fits(numbered.size())) {
    pixels = numbered;
  } else if (!fits(pixels.size()) && fits(numeric.size())) {
    if (label)  // such as columns of comments
      columns.warnings.push_back(fmt::format("{} columns of {} hold no numbers, and are left out",
                                             pixels.size() - numeric.size(), table.path.string()));
    pixels = numeric;
  } else if (!label && pixels.size() > 1 && !fits(pixels.size()) && fits(pixels.size() - 1)) {
    const bool last = label_is_last(table, pixels.front(), pixels.back());
    if (last)
      columns.warnings.push_back(
          fmt::format("the last column of {} is taken for the label, and not the first; {} decides",
                      table.path.string(), option("label_column")));
    pixels.erase(last ? pixels.end() - 1 : pixels.begin());
  }

  for (std::size_t c = 0; c < table.width; ++c)
    if (table.kind == Table::Kind::pixel_cell ? c != table.image_column
                                              : !std::ranges::binary_search(pixels, c))
      columns.others.push_back(c);
  order_by_number(table, columns);
  if (!pixels.empty() && pixels.size() < 16 && !search.options.shape)
    columns.warnings.push_back(fmt::format(
        "{} is read as images of only {} pixels, one in each row; if its rows are about image "
        "files, name their column with {}",
        table.path.string(), pixels.size(), option("image_column")));
  return columns;
}

double pixel_in(const std::string& cell, int row, std::size_t column, const Origin& origin) {
  const std::optional<double> value = number_in(cell);
  if (value && std::isfinite(*value)) return *value;
  origin.fail_at(
      row, cell.empty()
               ? fmt::format("column {} is empty; give every pixel a value", column + 1)
               : fmt::format("'{}' in column {} is not a number; give every pixel a finite value",
                             printable(cell), column + 1));
}

/// One split of the table.
class PixelRows {
 public:
  PixelRows(std::shared_ptr<const RowLabels> labels, std::vector<std::size_t> columns, Split split)
      : labels_(std::move(labels)), columns_(std::move(columns)), split_(split) {}

  void detect(Collector& collector) {
    if (!collector.spec.shape) collector.spec.shape = stored_shape(collector);
    if (!collector.spec.pixels) collector.spec.pixels = range().natural_spec();
  }

  void read(Collector& collector) {
    const std::string name = table().path.string();
    const ImageShape shape = stored_shape(collector);
    const PixelScale scale = collector.scale_for_array(name, range());
    collector.expect(name, shape, count_);
    for_each_image([&](int row, const std::vector<double>& pixels) {
      collector.add(scale.picture(shape, [&](std::size_t i) { return pixels[i]; }));
      labels_->add_details(row, collector.details);
    });
  }

 private:
  const Table& table() const { return labels_->table(); }
  bool in_one_cell() const { return table().kind == Table::Kind::pixel_cell; }
  std::size_t pixel_count() const {
    return in_one_cell() ? numbers_in(cell_of(table().sample[0], table().image_column)).size()
                         : columns_.size();
  }
  ImageShape stored_shape(const Collector& collector) const {
    return shape_of_flat(table().path.string(), static_cast<int>(pixel_count()), collector);
  }

  const PixelRange& range() {
    if (count_ == 0)
      for_each_image([&](int /*row*/, const auto& pixels) { range_.add_image(pixels), ++count_; });
    if (count_ == 0) no_rows(table().path);
    return range_;
  }

  void for_each_image(const std::function<void(int, const std::vector<double>&)>& visit) const {
    const std::size_t count = pixel_count();
    const std::size_t last = columns_.empty() ? 0 : std::ranges::max(columns_);
    std::vector<double> pixels(count);
    const Origin& origin = table().origin();
    table().for_each_row([&](int row, const Csv::Row& cells) {
      if (labels_->split_of(row) != split_) return;
      if (last >= cells.size())
        origin.fail_at(row,
                       fmt::format("there are {} cells, not {}; give every row all its columns",
                                   cells.size(), table().width));
      if (in_one_cell()) pixels = numbers_in(cell_of(cells, table().image_column));
      if (pixels.size() != count)
        origin.fail_at(
            row, fmt::format("column {} does not hold {} numbers; give every image all its pixels",
                             table().title(table().image_column), count));
      for (std::size_t i = 0; i < columns_.size(); ++i)
        pixels[i] = pixel_in(cells[columns_[i]], row, columns_[i], origin);
      visit(row, pixels);
    });
  }

  std::shared_ptr<const RowLabels> labels_;
  std::vector<std::size_t> columns_;  // of the pixels; none if they are all in one cell
  Split split_;
  PixelRange range_;
  std::size_t count_ = 0;
};

}  // namespace

bool has_pixel_columns(const Table& table, const Search& search) {
  const auto is_most_of_header = [&](const auto& matches) {
    return 2 * static_cast<std::size_t>(std::ranges::count_if(table.keys, matches)) > table.width;
  };
  if (is_most_of_header([](const std::string& key) { return key.starts_with("pix"); })) return true;
  const DatasetOptions& options = search.options;
  if (!options.target.empty() || !targets_are_classes(options.objective) ||
      (!table.header.empty() && numbered_columns(table).empty()))
    return false;
  const std::vector<std::size_t> columns = columns_of(table, {}, search).pixels;
  std::vector<std::vector<double>> rows;
  for (const Csv::Row& cells : table.sample)
    for (std::vector<double>& row = rows.emplace_back(); const std::size_t c : columns)
      row.push_back(number_in(cell_of(cells, c)).value_or(NAN));
  return rows_are_images(table.path.string(), rows);
}

TableReading read_pixel_table(const Table& table, const Search& search, TablePlace place) {
  const GroupColumns groups = find_group_columns(table, search);
  const Columns columns = columns_of(table, groups, search);
  const auto labels = std::make_shared<const RowLabels>(
      table, Labelling(table, columns.others, groups, search), search.options, place);
  TableReading reading{{}, labels->labelling().is_sure};
  for (const Split split : labels->splits()) {
    Source source = labels->source("pixel_table", "pixels in the rows of");
    for (const int row : table.loaded->rows)
      if (labels->split_of(row) == split) labels->add_label(row, source.labels);
    source.read_with(std::make_shared<PixelRows>(labels, columns.pixels, split));
    source.emnist = lower_case(table.path.filename().string()).starts_with("emnist");
    source.notes.insert(source.notes.end(), columns.notes.begin(), columns.notes.end());
    source.warnings.insert(source.warnings.end(), columns.warnings.begin(), columns.warnings.end());
    reading.sources[split] = std::move(source);
  }
  return reading;
}

}  // namespace convlet
