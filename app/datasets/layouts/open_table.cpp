// Finds a table's header and first row of data, and tells what kind of table it is.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "app/datasets/layouts/labelling.h"
#include "app/formats/json_lines.h"
#include "data/images.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr std::size_t max_sampled_rows = 130;
constexpr std::size_t max_sampled_cells = 20'000;

bool has_key(const Csv::Row& row, std::span<const std::string_view> names) {
  return std::ranges::any_of(row, [&](const std::string& cell) {
    return std::ranges::count(names, key_of_header(cell)) > 0;
  });
}

/// Whether the row is pandas's default header: 0, 1, 2, ..., perhaps sorted as text.
bool counts_columns(std::vector<double> numbers, const Csv::Row& row) {
  if (numbers.size() <= 8 && !has_key(row, label_column_names)) return false;
  const auto as_text = [](double number) { return fmt::format("{}", number); };
  if (numbers[0] <= 1 && std::ranges::is_sorted(numbers, {}, as_text) &&
      std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); }))
    std::ranges::sort(numbers);
  return numbers[0] <= 1 && std::ranges::adjacent_find(numbers, [](double a, double b) {
                              return b != a + 1;
                            }) == numbers.end();
}

bool is_mostly_numbers(const Csv::Row& row) {
  std::vector<double> numbers;
  for (const std::string& cell : row)
    if (const auto number = number_in(cell)) numbers.push_back(*number);
  // A header may have numbers too, as in filename,10,20,50,100.
  return numbers.size() >= 4 && 2 * numbers.size() > row.size() &&
         !has_key({row[0]}, std::span(image_column_names).first(12)) &&
         !counts_columns(std::move(numbers), row);
}

bool holds_pixels(const std::string& cell) { return numbers_in(cell).size() >= 16; }

/// The index of the first row that is clearly data, or else the number of rows.
std::size_t find_data(const std::vector<Csv::Row>& rows, ImageFinder& finder) {
  const auto is_data = [](const Csv::Row& row) {
    return std::ranges::any_of(row, names_an_image) || std::ranges::any_of(row, holds_pixels) ||
           is_mostly_numbers(row);
  };
  const auto plain = std::ranges::find_if(rows, is_data);
  if (plain != rows.end() &&
      (plain - rows.begin() < 2 || plain->size() >= Table::usual_pixel_columns))
    return plain - rows.begin();
  // Files may be named without their suffix.
  return std::find_if(rows.begin(), plain,
                      [&](const Csv::Row& row) {
                        return row.size() < Table::usual_pixel_columns &&
                               !has_key({row[0]}, image_column_names) &&
                               std::ranges::any_of(
                                   row, [&](const auto& cell) { return finder.knows(cell); });
                      }) -
         rows.begin();
}

/// The last row above the data that has a known column name, or else the row just above the data.
/// Rows with under half of the columns are titles.
std::optional<std::size_t> find_header(const std::vector<Csv::Row>& rows, std::size_t data,
                                       char separator, const DatasetOptions& options) {
  const std::size_t width = rows[std::min(data, rows.size() - 1)].size();
  const std::string label_key =
      key_of_header(options.target.empty() ? options.label_column : options.target[0]);
  const std::string image_key = key_of_header(options.image_column);
  std::vector<std::string_view> names(image_column_names.begin(), image_column_names.end());
  names.insert(names.end(), label_column_names.begin(), label_column_names.end());
  for (const std::string* key : {&label_key, &image_key})
    if (!key->empty() && !number_in(*key)) names.emplace_back(*key);

  const auto is_known = [&](std::size_t r) {
    return 2 * rows[r].size() > width && has_key(rows[r], names) &&
           (separator != ' ' || rows[r].size() == width);
  };
  if (data == rows.size()) {
    for (std::size_t r = 0; r + 1 < rows.size(); ++r)
      if (is_known(r)) return r;
    return std::nullopt;
  }
  for (std::size_t r = data; r-- > 0;)
    if (is_known(r)) return r;
  if (data > 0 && 2 * rows[data - 1].size() > width && (separator != ' ' || width > 8))
    return data - 1;
  return std::nullopt;
}

/// Chooses the column that names the most distinct images. Returns false if none names any.
bool find_image_column(Table& table, ImageFinder& finder, const Search& search, bool of_numbers) {
  const std::optional<std::size_t> label = Labelling::named_label(table, {search.options, false});
  const std::optional<std::size_t> named = table.column(image_column_names);
  const auto count = [&](std::size_t column, const auto& is_image) {
    std::set<std::string> images;
    for (const Csv::Row& row : table.sample)
      if (is_image(cell_of(row, column))) images.insert(cell_of(row, column));
    return images.size();
  };
  const auto best_columns = [&](const auto& is_image) {
    std::vector<std::size_t> best;
    std::size_t most = 1;
    for (std::size_t c = 0; c < table.width; ++c) {
      // In a numeric table, a pixel value of 7 is not a reference to 7.png.
      if (c == label || (of_numbers && c != named && number_in(cell_of(table.sample[0], c))))
        continue;
      const std::size_t images = count(c, is_image);
      if (images > most) best.clear();
      if (images >= most) best.push_back(c);
      most = std::max(most, images);
    }
    if (named && named != label && 2 * count(*named, is_image) >= most) best = {*named};
    return best;
  };
  std::vector<std::size_t> best = best_columns(names_an_image);
  if (best.empty()) best = best_columns([&](const auto& cell) { return finder.knows(cell); });
  if (best.size() > 1 && table.is_index(best[0])) best.erase(best.begin());
  if (best.size() == 2 && is_mask_column(table, best[0], best[1])) best.erase(best.begin());
  if (best.size() == 2 && is_mask_column(table, best[1], best[0])) best.pop_back();
  if (best.size() > 1)
    table.warnings.push_back(fmt::format(
        "the columns {} of {} all name images, and the first is read; {} chooses another",
        table.titles(best), table.path.string(), option("image_column")));
  table.image_column = !best.empty() ? best[0] : named.value_or(label == 0 ? 1 : 0);
  return !best.empty();
}

void find_kind(Table& table, ImageFinder& finder, const Search& search) {
  const Csv::Row& first = table.sample[0];
  if (!search.options.image_column.empty()) {
    table.image_column = table.chosen_column(search.options.image_column, "image_column");
    if (numbers_in(cell_of(first, table.image_column)).size() >= 4)
      table.kind = Table::Kind::pixel_cell;
  } else if (search.options.spec.layout == "pixel_table") {
    table.kind = Table::Kind::pixel_columns;
  } else if (const auto cell = std::ranges::find_if(first, holds_pixels); cell != first.end()) {
    table.image_column = cell - first.begin();
    table.kind = Table::Kind::pixel_cell;
  } else if (!is_mostly_numbers(first) || search.options.spec.layout == "manifest") {
    find_image_column(table, finder, search, false);
  } else {
    const bool one_hot = table.looks_one_hot();
    const bool may_list = one_hot || table.width < Table::usual_pixel_columns;
    const std::optional<std::size_t> ids = table.column(image_column_names);
    // Trust a header such as "filename" even if no image is found, so that the error names the
    // missing images.
    const bool is_headed_so = ids && (one_hot || !number_in(cell_of(first, *ids)));
    if (!may_list || (!find_image_column(table, finder, search, true) && !is_headed_so))
      table.kind = Table::Kind::pixel_columns;
  }
  if (table.kind != Table::Kind::manifest) return;
  const auto found = std::ranges::count_if(table.sample, [&](const auto& row) {
    return finder.knows(cell_of(row, table.image_column));
  });
  table.share_found = static_cast<double>(found) / table.sample.size();
}

/// A table with one column may have spaces in its cells. It is read with tabs as the separator.
char separator_of(const fs::path& path, ImageFinder& finder, const TableSpec& spec) {
  // If the model has one input column, its cells may contain spaces and commas.
  if (Csv first(path, '\t'); spec.inputs.size() == 1 && first.next() && first.row().size() == 1 &&
                             !spec.inputs[0].name.empty() && spec.width_without_header == 0 &&
                             lower_case(first.row()[0]) == lower_case(spec.inputs[0].name))
    return '\t';
  const char separator = Csv::find_separator(path);
  if (separator != ' ') return separator;
  Csv lines(path, '\t');
  for (int i = 0; i < 3 && lines.next(); ++i) {
    const std::string& line = lines.row()[0];
    // The finder knows "/old/a.png /old/a_mask.png" by its end, but those are two paths.
    const std::size_t space = line.find(' ');
    const bool has_two_paths = space != std::string::npos && names_an_image(line.substr(0, space));
    if (!has_two_paths && names_an_image(line) && finder.knows(line)) return '\t';
  }
  return separator;
}

std::optional<Table> as_images(Table table, const std::vector<Csv::Row>& rows,
                               const std::vector<std::size_t>& lines, ImageFinder& finder,
                               const Search& search) {
  std::size_t data = find_data(rows, finder);
  const std::optional<std::size_t> header =
      find_header(rows, data, table.separator, search.options);
  if (!header && data == rows.size()) return std::nullopt;
  if (header) table.set_header(rows[*header]);
  // Every row below the header counts, even one that does not look like data.
  table.first_line = lines[header ? *header + 1 : data];
  if (header && data == rows.size()) data = *header + 1;
  table.sample.assign(rows.begin() + static_cast<std::ptrdiff_t>(data), rows.end());
  table.width = std::max(table.header.size(), table.sample[0].size());
  if (!header && table.width == 1) table.width = table.sample.back().size();  // a label is missing
  find_kind(table, finder, search);
  return table;
}

/// Whether the options require a table of features.
bool must_have_features(const DatasetOptions& options) {
  return options.spec.layout == "table" || !options.spec.table.inputs.empty();
}

bool is_taken_for_images(const Table& table, const Search& search, bool beside_images) {
  const DatasetOptions& options = search.options;
  if (beside_images || !options.image_column.empty() || !options.spec.layout.empty()) return true;
  if (!options.shape) return is_about_images(table, search);
  // The shape Nx1x1 is that of a table's rows.
  const auto [channels, height, width] = *options.shape;
  return options.spec.pixels || height * width > 1 || channels == 1 ||
         (table.kind == Table::Kind::manifest && table.share_found > 0);
}

bool has_json_lines_name(const fs::path& path) {
  return is_one_of(lower_case(path.extension().string()), {".jsonl", ".ndjson"});
}

}  // namespace

std::optional<Table> Table::open(const std::shared_ptr<const Frame>& frame, ImageFinder& finder,
                                 const Search& search, bool beside_images) {
  const std::size_t rows = frame->rows();
  if (rows == 0) return std::nullopt;
  if (rows > max_images) fail("{} is past the limit of 50 million rows", frame->name);
  Table table{frame->name, ',', search.options.should_stop, frame};
  table.width = frame->columns.size();
  table.sample.resize(std::min(
      rows, std::clamp<std::size_t>(max_sampled_cells / table.width, 3, max_sampled_rows)));
  Csv::Row header;
  for (const Column& column : frame->columns) {
    if (column.size() != rows)
      fail("the column '{}' of {} has {} cells, not {}; give all columns one length",
           printable(column.name), frame->name, column.size(), rows);
    header.push_back(column.name);
    for (std::size_t r = 0; r < table.sample.size(); ++r) table.sample[r].push_back(column.cell(r));
  }
  if (!std::ranges::all_of(header, &std::string::empty)) table.set_header(std::move(header));
  table.usual_mark = UsualMark::in(table.sample, table.separator);
  table.loaded->origin = {frame->name};
  table.loaded->rows.resize(rows);
  std::iota(table.loaded->rows.begin(), table.loaded->rows.end(), 0);

  if (!must_have_features(search.options)) {
    find_kind(table, finder, search);
    if (is_taken_for_images(table, search, beside_images)) return table;
  }
  table.kind = Kind::features;
  table.warnings.clear();
  return table;
}

std::optional<Table> Table::open(const fs::path& path, ImageFinder& finder, const Search& search,
                                 bool beside_images) try {
  if (has_json_lines_name(path))
    return open(std::make_shared<Frame>(read_json_lines(path)), finder, search, beside_images);
  Table table{path, separator_of(path, finder, search.options.spec.table),
              search.options.should_stop};
  std::vector<Csv::Row> rows;
  std::vector<std::size_t> lines;
  std::size_t cells = 0;
  for (Csv csv(path, table.separator); rows.size() < max_sampled_rows &&
                                       (cells < max_sampled_cells || rows.size() < 4) &&
                                       csv.next();) {
    rows.push_back(csv.row());
    lines.push_back(csv.line());
    for (const std::string& cell : csv.row()) cells += 1 + cell.size() / 32;
  }
  if (rows.empty()) return std::nullopt;
  table.usual_mark = UsualMark::in(rows, table.separator);
  const Origin origin = table.loaded->origin = {path.string(), table.separator};

  std::optional<Table> found;
  const bool has_features = must_have_features(search.options);
  if (!has_features) {
    found = as_images(table, rows, lines, finder, search);
    if (found ? is_taken_for_images(*found, search, beside_images)
              : beside_images || search.options.spec.pixels.has_value())
      return found;
  }
  // As features it may have another header row, so columns that were loaded as images are dropped.
  table.loaded = std::make_shared<Loaded>();
  table.loaded->origin = origin;
  table.kind = Kind::features;
  if (find_feature_header(table, rows, lines, search.options) && (has_features || table.width > 1))
    return table;
  return found;
} catch (const fs::filesystem_error& error) {
  // On Windows, making a path from invalid UTF-8 throws.
  if (error.code() == std::errc::illegal_byte_sequence) fail_not_utf8(path.string());
  throw;
}

bool has_table_name(const fs::path& path) {
  const fs::path plain = lower_case(path.extension().string()) == ".gz" ? path.stem() : path;
  return has_json_lines_name(path) ||
         is_one_of(lower_case(plain.extension().string()), {".csv", ".tsv", ".txt"});
}

bool looks_like_table(const fs::path& path) try {
  constexpr int rows_to_see = 30;
  std::map<std::size_t, int> rows_by_width;
  int rows = 0;
  for (Csv csv(path, Csv::find_separator(path)); rows < rows_to_see && csv.next(); ++rows) {
    if (rows == 0 && csv.row()[0].find_first_of("{[<") == 0) return false;
    ++rows_by_width[csv.row().size()];
  }
  return std::ranges::any_of(rows_by_width, [&](const auto& entry) {
    return entry.first > 1 && entry.second > 1 && 2 * entry.second > rows;
  });
} catch (const Error&) {
  return false;  // it is binary
}

}  // namespace convlet
