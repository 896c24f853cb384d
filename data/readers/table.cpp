// Finds a table's header and first row of data, and tells a manifest from a table of pixels.
#include <algorithm>
#include <cmath>

#include "data/readers/csv.h"
#include "data/readers/image_file.h"
#include "data/readers/readers.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr int max_title_rows = 100;

Csv::Row as_header(Csv::Row row) {
  for (std::string& cell : row) {
    std::string joined;
    for (const std::string& word : words_of(cell)) joined += word;
    cell = joined.empty() ? cell : joined;
  }
  return row;
}

/// Mostly numbers, but not 0, 1, 2, ..., which is how pandas heads columns that have no names.
bool is_pixel_row(const Csv::Row& row) {
  std::vector<double> numbers;
  for (const std::string& cell : row)
    if (const auto number = number_in(cell)) numbers.push_back(*number);
  const bool counts = numbers.size() > 8 && numbers[0] <= 1 &&
                      std::ranges::adjacent_find(
                          numbers, [](double a, double b) { return b != a + 1; }) == numbers.end();
  return numbers.size() >= 4 && 2 * numbers.size() > row.size() && !counts;
}

bool lists_a_file(const Csv::Row& row, const fs::path& folder) {
  return row.size() < 100 && std::ranges::any_of(row, [&](const std::string& cell) {
           return has_image_name(cell) || is_image_file(folder / cell);
         });
}

}  // namespace

std::optional<std::size_t> Table::column(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names)
    if (const auto found = std::ranges::find(header, name); found != header.end())
      return found - header.begin();
  return std::nullopt;
}

std::optional<std::size_t> Table::label_column() const {
  return column(
      {"label", "labels", "class", "classname", "classid", "target", "category", "digit", "y"});
}

bool Table::is_index(std::size_t column) const {
  return column < header.size() &&
         is_one_of(header[column], {"", "unnamed", "index", "id", "imageid"});
}

void Table::for_each_row(const std::function<void(const Csv&)>& visit) const {
  for (Csv csv(path, separator); csv.next();) {
    // Files that are joined end to end repeat their header.
    const Csv::Row& row = csv.row();
    const bool heads = row.size() == header.size() && as_header({row.back()})[0] == header.back() &&
                       !is_pixel_row(row) && as_header(row) == header;
    if (csv.line() >= first_line && !heads) visit(csv);
  }
}

std::string label_in(const Csv& csv, std::size_t column) {
  if (column >= csv.row().size() || csv.row()[column].empty())
    csv.fail_here("the label is empty; give it one, or remove the row");
  const std::string& cell = csv.row()[column];
  const std::optional<double> number = number_in(cell);
  // A name such as 007 keeps its zeros.
  if (!number || cell.find_first_of(".,") == std::string::npos || *number != std::floor(*number) ||
      std::abs(*number) > 0x1p53)
    return cell;
  return std::to_string(static_cast<std::int64_t>(*number));
}

void not_utf8(const fs::path& table) {
  fail("{} is not in UTF-8; save it as CSV UTF-8", table.string());
}

bool has_table_name(const fs::path& path) {
  const fs::path plain = lower_case(path.extension().string()) == ".gz" ? path.stem() : path;
  return is_one_of(lower_case(plain.extension().string()), {".csv", ".tsv", ".txt"});
}

Sources table_file(const fs::path& path) try {
  Table table{path, Csv::find_separator(path), 0, {}, {}};
  Csv csv(path, table.separator);
  for (int rows = 0; rows < max_title_rows && csv.next(); ++rows) {
    table.first_line = csv.line();
    table.first_row = csv.row();
    // Below a short header with a label, the names of files may lack their suffix, as on Kaggle.
    const bool manifest = lists_a_file(csv.row(), path.parent_path()) ||
                          (table.header.size() == 2 && table.label_column());
    if (!manifest && !is_pixel_row(csv.row())) {
      table.header = as_header(csv.row());
      continue;
    }
    if (2 * table.header.size() <= table.first_row.size()) table.header.clear();  // it was a title
    return manifest ? read_manifest(table) : Sources{{pixel_table(table)}};
  }
  fail(
      "{} has no rows of data; each row needs a label and its pixels, or an image's path and its "
      "label",
      path.string());
} catch (const fs::filesystem_error& error) {
  // On Windows, a path cannot even be made of other bytes.
  if (error.code() == std::errc::illegal_byte_sequence) not_utf8(path);
  throw;
}

}  // namespace convlet
