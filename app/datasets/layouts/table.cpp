// Finds a table's header and first row of data, and tells what kind of table it is.
#include "app/datasets/layouts/table.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "data/classes.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr std::size_t max_sampled_rows = 130;
constexpr std::size_t max_sampled_cells = 20'000;

std::string key_of(const std::string& cell) {
  std::string key = lower_case(cell);
  std::erase_if(key, [](unsigned char c) {
    return c < 0x80 && (c < 'a' || c > 'z') && (c < '0' || c > '9');
  });
  return key;
}

Csv::Row keys_of(Csv::Row row) {
  for (std::string& cell : row) cell = key_of(cell);
  return row;
}

bool has_key(const Csv::Row& row, std::span<const std::string_view> names) {
  return std::ranges::any_of(
      row, [&](const std::string& cell) { return std::ranges::count(names, key_of(cell)) > 0; });
}

/// As pandas heads columns that have no names: 0, 1, 2, ..., or the same sorted as text.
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
  // A header may be as in filename,10,20,50,100.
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

/// Above the data, the last row with a name that columns are known by, or else the last row. Rows
/// of less than half the width are titles.
std::optional<std::size_t> find_header(const std::vector<Csv::Row>& rows, std::size_t data,
                                       char separator, const DatasetOptions& options) {
  const std::size_t width = rows[std::min(data, rows.size() - 1)].size();
  const std::string label_key =
      key_of(options.target.empty() ? options.label_column : options.target[0]);
  const std::string image_key = key_of(options.image_column);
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

/// The column that names the most different images. False if none seems to name any.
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
      // A pixel of 7 does not mean 7.png.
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
  } else if (const auto cell = std::ranges::find_if(first, holds_pixels); cell != first.end()) {
    table.image_column = cell - first.begin();
    table.kind = Table::Kind::pixel_cell;
  } else if (!is_mostly_numbers(first)) {
    find_image_column(table, finder, search, false);
  } else {
    const bool one_hot = table.looks_one_hot();
    const bool may_list = one_hot || table.width < Table::usual_pixel_columns;
    const std::optional<std::size_t> ids = table.column(image_column_names);
    // Its images may be missing, which is then the fault to report.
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

/// A list of files alone may have blanks in their names.
char separator_of(const fs::path& path, ImageFinder& finder) {
  const char separator = Csv::find_separator(path);
  if (separator != ' ') return separator;
  Csv lines(path, '\t');
  for (int i = 0; i < 3 && lines.next(); ++i)
    if (names_an_image(lines.row()[0]) && finder.knows(lines.row()[0])) return '\t';
  return separator;
}

std::optional<Table> as_images(Table table, const std::vector<Csv::Row>& rows,
                               const std::vector<std::size_t>& lines, ImageFinder& finder,
                               const Search& search) {
  std::size_t data = find_data(rows, finder);
  const std::optional<std::size_t> header =
      find_header(rows, data, table.separator, search.options);
  if (!header && data == rows.size()) return std::nullopt;
  if (header) table.header = rows[*header];
  table.keys = keys_of(table.header);
  // Every row below the header counts, even one that does not look like data.
  table.first_line = lines[header ? *header + 1 : data];
  if (header && data == rows.size()) data = *header + 1;
  table.sample.assign(rows.begin() + static_cast<std::ptrdiff_t>(data), rows.end());
  table.width = std::max(table.header.size(), table.sample[0].size());
  if (!header && table.width == 1) table.width = table.sample.back().size();  // a label is missing
  find_kind(table, finder, search);
  return table;
}

std::optional<Table> as_features(Table table, std::span<const Csv::Row> rows,
                                 std::span<const std::size_t> lines,
                                 const DatasetOptions& options) {
  table.kind = Table::Kind::features;
  std::vector<std::size_t> widths;
  for (const Csv::Row& row : rows) widths.push_back(row.size());
  std::ranges::sort(widths);
  // Titles and comments may stand above it.
  while (rows.size() > 1 &&
         (2 * rows[0].size() <= widths[widths.size() / 2] ||
          (cell_of(rows[0], 0).starts_with('#') && rows[0].size() != rows[1].size())))
    rows = rows.subspan(1), lines = lines.subspan(1);
  if (heads_features(rows, table.thousands, options)) {
    table.header = rows[0];
    table.keys = keys_of(table.header);
    rows = rows.subspan(1), lines = lines.subspan(1);
  }
  if (rows.empty()) return std::nullopt;
  table.first_line = lines[0];
  table.sample.assign(rows.begin(), rows.end());
  table.width = table.header.empty() ? widths[widths.size() * 3 / 4] : table.header.size();
  // R writes no header over the names of its rows.
  if (!table.header.empty() && widths[1] == table.width + 1 && widths.back() == widths[1]) {
    table.header.insert(table.header.begin(), "");
    table.keys = keys_of(table.header);
    ++table.width;
  }
  return table;
}

}  // namespace

std::optional<Table> Table::open(const fs::path& path, ImageFinder& finder, const Search& search,
                                 bool beside_images) try {
  Table table{path, separator_of(path, finder), search.options.should_stop};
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

  table.thousands = thousands_in(rows, table.separator, search.options.table.has_decimal_commas);

  const DatasetOptions& options = search.options;
  if (!options.table.inputs.empty()) return as_features(table, rows, lines, options);
  std::optional<Table> found = as_images(table, rows, lines, finder, search);
  if (beside_images || options.shape || !options.image_column.empty() ||
      (found && is_about_images(*found, options)))
    return found;
  std::optional<Table> features = as_features(table, rows, lines, options);
  return features && features->width > 1 ? features : found;
} catch (const fs::filesystem_error& error) {
  // On Windows, a path cannot even be made of other bytes.
  if (error.code() == std::errc::illegal_byte_sequence) not_utf8(path);
  throw;
}

std::optional<std::size_t> Table::column(std::span<const std::string_view> names) const {
  for (const std::string_view name : names)
    if (const auto found = std::ranges::find(keys, name); found != keys.end())
      return found - keys.begin();
  return std::nullopt;
}

std::optional<std::size_t> Table::column_called(const std::string& name) const {
  if (const auto found = std::ranges::find(header, name); found != header.end())
    return found - header.begin();
  const std::string key = without_case(key_of(name));
  for (std::size_t c = 0; c < keys.size() && !key.empty(); ++c)
    if (without_case(keys[c]) == key) return c;
  const std::size_t number = parse_number<std::size_t>(name).value_or(0);
  return number >= 1 && number <= width ? std::optional(number - 1) : std::nullopt;
}

std::size_t Table::chosen_column(const std::string& name, std::string_view option_name) const {
  if (const auto found = column_called(name)) return *found;
  std::vector<std::size_t> all(width);
  for (std::size_t c = 0; c < width; ++c) all[c] = c;
  fail(ErrorKind::option, "{} has no column '{}'; set {} to one of {}", path.string(),
       printable(name), option(option_name), titles(all));
}

std::string Table::title(std::size_t column) const {
  return cell_of(header, column).empty() ? std::to_string(column + 1)
                                         : fmt::format("'{}'", printable(header[column], 40));
}

std::string Table::titles(const std::vector<std::size_t>& columns) const {
  constexpr std::size_t most = 12;
  std::string text;
  for (std::size_t i = 0; i < std::min(columns.size(), most); ++i)
    text += (i == 0 ? "" : i + 1 == columns.size() ? " and " : ", ") + title(columns[i]);
  return columns.size() > most ? fmt::format("{} and {} more", text, columns.size() - most) : text;
}

bool Table::is_index(std::size_t column) const {
  return column < keys.size() && (header[column].empty() || keys[column].starts_with("unnamed") ||
                                  is_one_of(keys[column], {"index", "id", "imageid"}));
}

bool Table::looks_one_hot() const {
  std::vector<int> ones(sample.size());
  std::size_t binary = 0;
  for (std::size_t c = 0; c < width; ++c) {
    const auto value = [&](const Csv::Row& row) { return number_in(cell_of(row, c)).value_or(-1); };
    if (is_index(c) || !std::ranges::all_of(sample, [&](const Csv::Row& row) {
          return value(row) == 0 || value(row) == 1;
        }))
      continue;
    ++binary;
    for (std::size_t r = 0; r < ones.size(); ++r) ones[r] += value(sample[r]) == 1 ? 1 : 0;
  }
  return 2 * binary > width && 2 * std::ranges::count(ones, 1) > std::ssize(ones);
}

void Table::for_each_row(const std::function<void(const Csv&)>& visit) const {
  std::size_t rows = 0;
  for (Csv csv(path, separator); csv.next();) {
    if (rows++ % 64 == 0) stop_if_asked(should_stop);
    // Files that are joined end to end repeat their header.
    const Csv::Row& row = csv.row();
    const bool heads = row.size() == keys.size() && key_of(row.back()) == keys.back() &&
                       key_of(row.front()) == keys.front() && !is_mostly_numbers(row) &&
                       keys_of(row) == keys;
    if (csv.line() >= first_line && !heads) visit(csv);
  }
}

const std::string& cell_of(const Csv::Row& row, std::size_t column) {
  static const std::string none;
  return column < row.size() ? row[column] : none;
}

std::vector<double> numbers_in(std::string_view cell) {
  constexpr std::string_view between = " \t\r\n,;[]()";
  std::vector<double> numbers;
  for (std::size_t end = 0, start = cell.find_first_not_of(between); start != std::string::npos;
       start = cell.find_first_not_of(between, end)) {
    end = cell.find_first_of(between, start);
    const std::optional<double> number = number_in(cell.substr(start, end - start));
    if (!number || !std::isfinite(*number)) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

void not_utf8(const fs::path& table) {
  fail("{} is not in UTF-8; save it as CSV UTF-8", table.string());
}

void no_rows(const fs::path& table) {
  fail(
      "{} has no rows of data; each row needs a label, and its features, its pixels or an image's "
      "path",
      table.string());
}

bool has_table_name(const fs::path& path) {
  const fs::path plain = lower_case(path.extension().string()) == ".gz" ? path.stem() : path;
  return is_one_of(lower_case(plain.extension().string()), {".csv", ".tsv", ".txt"});
}

}  // namespace convlet
