#include "app/datasets/layouts/table.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "app/samples/classes.h"
#include "data/images.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {

std::string key_of_header(const std::string& cell) {
  std::string key = lower_case(cell);
  std::erase_if(key, [](unsigned char c) {
    return c < 0x80 && (c < 'a' || c > 'z') && (c < '0' || c > '9');
  });
  return key;
}

void Table::set_header(Csv::Row row) {
  header = std::move(row);
  keys.clear(), place_by_name.clear(), place_by_key.clear();
  for (const std::string& name : header) {
    // Two entries are enough to show that a name is not unique.
    const std::string key = without_case(key_of_header(name));
    if (!name.empty() && place_by_name.count(name) < 2) place_by_name.emplace(name, keys.size());
    if (!key.empty() && place_by_key.count(key) < 2) place_by_key.emplace(key, keys.size());
    keys.push_back(key_of_header(name));
  }
}

std::optional<std::size_t> Table::column(std::span<const std::string_view> names) const {
  for (const std::string_view name : names)
    if (const auto found = std::ranges::find(keys, name); found != keys.end())
      return found - keys.begin();
  return std::nullopt;
}

std::optional<std::size_t> Table::column_headed(const std::string& name) const {
  const auto [first, last] = place_by_name.contains(name)
                                 ? place_by_name.equal_range(name)
                                 : place_by_key.equal_range(without_case(key_of_header(name)));
  if (first == last) return std::nullopt;
  if (std::next(first) != last)
    fail("{} has two columns headed '{}'; rename one", path.string(), printable(name));
  return first->second;
}

std::string Table::name_of(std::size_t column) const {
  const std::string& name = cell_of(header, column);
  origin().check_utf8(name);
  return name.empty() ? std::to_string(column + 1) : name;
}

std::optional<std::size_t> Table::column_called(const std::string& name) const {
  if (const auto found = column_headed(name)) return found;
  const std::size_t number = parse_number<std::size_t>(name).value_or(0);
  return number >= 1 && number <= width ? std::optional(number - 1) : std::nullopt;
}

std::size_t Table::chosen_column(const std::string& name, std::string_view option_name) const {
  if (const auto found = column_called(name)) return *found;
  fail(ErrorKind::option, "{} has no column '{}'; set {} to one of {}", path.string(),
       printable(name), option(option_name), all_titles());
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

std::string Table::all_titles() const {
  std::vector<std::size_t> all(width);
  std::iota(all.begin(), all.end(), 0);
  return titles(all);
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

void Table::for_each_row(const std::function<void(int, const Csv::Row&)>& visit) const {
  int index = 0;
  if (frame) {
    for (Csv::Row row(width); index < std::ssize(loaded->rows); ++index) {
      if (index % 64 == 0) stop_if_asked(should_stop);
      for (std::size_t c = 0; c < width; ++c) row[c] = frame->columns[c].cell(index);
      visit(index, row);
    }
    return;
  }
  for (Csv csv(path, separator); csv.next();) {
    const Csv::Row& row = csv.row();
    // Concatenated files repeat their header.
    const bool heads =
        row.size() == keys.size() && key_of_header(row.back()) == keys.back() &&
        std::ranges::equal(row, keys, {}, key_of_header) &&
        !std::ranges::all_of(row, [](const auto& cell) { return number_in(cell).has_value(); });
    if (csv.line() < first_line || heads) continue;
    if (index % 64 == 0) stop_if_asked(should_stop);
    if (index == max_images) csv.fail_here("this is past the limit of 50 million rows");
    if (row.size() > width)
      csv.fail_here(fmt::format(
          "there are {} cells, not {}; put text with '{}' in quotes, or remove the extra cells",
          row.size(), width, separator));
    if (index > 0 && csv.follows_empty_cells()) loaded->line_after_empty_cells = csv.line();
    if (std::vector<std::uint32_t>& lines = loaded->origin.lines; index == std::ssize(lines))
      lines.push_back(static_cast<std::uint32_t>(csv.line()));
    visit(index++, row);
  }
}

void Table::load(std::vector<std::size_t> columns) const {
  std::erase_if(columns, [&](std::size_t c) { return !loaded->columns.try_emplace(c).second; });
  if (frame || columns.empty()) return;
  std::vector<Column*> targets;
  targets.reserve(columns.size());
  for (const std::size_t c : columns) (targets.emplace_back(&loaded->columns[c]))->name = title(c);
  for_each_row([&](int /*index*/, const Csv::Row& row) {
    for (std::size_t i = 0; i < columns.size(); ++i) targets[i]->add_text(cell_of(row, columns[i]));
  });
  if (!loaded->rows.empty()) return;
  loaded->rows.resize(origin().lines.size());
  std::iota(loaded->rows.begin(), loaded->rows.end(), 0);
}

Cells Table::cells(std::size_t column, std::span<const int> rows) const {
  return {frame ? frame->columns[column] : loaded->columns.at(column), rows, loaded->origin,
          title(column)};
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

void no_rows(const fs::path& table) {
  fail(
      "{} has no rows of data; each row needs a label, and its features, its pixels or an image's "
      "path",
      table.string());
}

}  // namespace convlet
