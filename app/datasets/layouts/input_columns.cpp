// Which columns of a table of features are its inputs.
#include "app/datasets/layouts/input_columns.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "app/datasets/columns/array_rows.h"
#include "app/datasets/load/groups.h"
#include "app/formats/utf8.h"
#include "app/samples/classes.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

enum class IdName : std::uint8_t { none, perhaps, surely };

IdName id_name_of(const Table& table, std::size_t column) {
  if (table.header.empty()) return IdName::none;
  const std::string& name = cell_of(table.header, column);
  const std::vector<std::string> words = words_of(name);
  if (name.ends_with("Id") ||
      (name.ends_with("ID") && name.size() > 2 && name[name.size() - 3] >= 'a') ||
      (!words.empty() && (words.front() == "id" || words.back() == "id")) ||
      is_one_of(cell_of(table.keys, column), {"uid", "uuid", "imageid"}))
    return IdName::surely;
  return table.is_index(column) || name == "#" ||
                 is_one_of(cell_of(table.keys, column),
                           {"idx", "no", "nr", "sno", "srno", "serialno", "obs", "row", "rownames",
                            "rownumber"})
             ? IdName::perhaps
             : IdName::none;
}

bool has_fractions(const Cells& cells) {
  return std::ranges::any_of(cells.rows, [&](int row) {
    const double number = number_in(cells.column.cell(row)).value_or(0);
    return std::isfinite(number) && number != std::floor(number);
  });
}

bool mostly_differ(const Cells& cells) {
  const std::size_t filled = std::ranges::count_if(
      cells.rows, [&](int row) { return !is_missing(cells.column.cell(row)); });
  return 2 * count_different(cells, filled / 2 + 1) > filled;
}

/// pandas's index repeats after tables are concatenated, so it need not be unique.
bool is_id(const Table& table, std::size_t column, const Cells& cells) {
  const IdName name = id_name_of(table, column);
  if (name == IdName::none || has_fractions(cells) || detect_type(cells) == ColumnType::date)
    return false;
  return name == IdName::surely || table.is_index(column)
             ? mostly_differ(cells)
             : count_different(cells, cells.rows.size()) == cells.rows.size();
}

/// Whether nearly every value that repeats belongs to one group alone, as patients' names do.
bool identifies_groups(const Cells& cells, const Column& groups) {
  struct Value {
    std::size_t rows = 0;
    std::string group{};  // empty if its rows are in several groups
  };
  std::unordered_map<std::string, Value> values;
  for (const int row : cells.rows) {
    Value& value = values[key_of_category(cells.column.cell(row))];
    const std::string group = key_of_group(groups.cell(row));
    if (value.rows++ == 0) value.group = group;
    if (value.group != group) value.group.clear();
  }
  constexpr std::size_t fewest_values = 5;
  std::size_t repeated = 0, in_one_group = 0;
  for (const auto& [key, value] : values) {
    repeated += value.rows > 1 ? 1 : 0;
    in_one_group += value.rows > 1 && !value.group.empty() ? 1 : 0;
  }
  return in_one_group >= fewest_values && 5 * in_one_group >= 4 * repeated;
}

struct ColumnChoice {
  ColumnType type;
  const char* reason = nullptr;  // why it is left out, if that needs a warning
};

ColumnChoice choose_column(const Table& table, std::size_t column, const Cells& cells,
                           const GroupColumns& groups) {
  // The data's description names such a column, so it needs no warning.
  const bool gives_groups =
      column == groups.group && count_different(cells, cells.rows.size()) < cells.rows.size();
  if (count_different(cells, 2) < 2) return {ColumnType::ignored, "being the same in every row"};
  if (is_id(table, column, cells)) return {ColumnType::id, gives_groups ? nullptr : "being an id"};
  if (groups.has(column))
    return {ColumnType::ignored,
            gives_groups ? nullptr
            : groups.is_named && column != groups.group
                ? "naming a person or a recording; those are not the groups, so they may lie on "
                  "both sides of a split"
                : "naming a person or a recording"};
  const ColumnType type = id_name_of(table, column) == IdName::surely && !has_fractions(cells)
                              ? ColumnType::category
                              : detect_type(cells);
  if (type != ColumnType::category) return {type};
  if (groups.group && identifies_groups(cells, table.cells(*groups.group).column))
    return {ColumnType::ignored, "identifying the groups, as a patient's name does"};
  const std::size_t different = count_different(cells, cells.rows.size());
  if (different < cells.rows.size() && (different <= 20 || !mostly_differ(cells))) return {type};
  return {ColumnType::ignored, names_an_image(cells.column.cell(cells.rows[0]))
                                   ? "naming images that are not found"
                                   : "being text that few rows share"};
}

/// With no header, a table has the training table's columns, perhaps without the targets.
std::vector<std::size_t> columns_by_number(const Table& table, const TableSpec& spec) {
  const std::size_t whole = spec.width_without_header;
  const std::vector<std::string> targets = spec.names_of(ColumnType::target);
  const bool lacks_targets = table.width + targets.size() == whole;
  if (table.width != whole && !lacks_targets)
    fail("{} has {} columns, and the training table had {}; give those, with or without the target",
         table.path.string(), table.width, whole);
  const auto number_of = [](const std::string& name) { return parse_number<int>(name); };
  if (std::ranges::all_of(table.header,
                          [&](const auto& name) { return number_of(name).has_value(); }) &&
      !std::ranges::is_sorted(table.header, {}, number_of))
    fail(
        "{} has its numbered columns out of order, and the model matches columns by position; sort "
        "them",
        table.path.string());
  const auto place = [](const std::string& name) {
    return parse_number<std::size_t>(name).value_or(0) - 1;
  };
  std::vector<std::size_t> columns;
  for (const ColumnSpec& column : spec.inputs) {
    const auto is_before = [&](const std::string& target) {
      return lacks_targets && place(target) < place(column.name);
    };
    columns.push_back(place(column.name) - std::ranges::count_if(targets, is_before));
    if (columns.back() >= table.width)
      fail("{} has no column '{}'; name the columns of a table with no header by their numbers",
           table.path.string(), printable(column.name));
  }
  return columns;
}

}  // namespace

TableSpec detect_inputs(const Table& table, const std::vector<std::size_t>& columns,
                        std::span<const int> rows, const GroupColumns& groups,
                        const TableSpec& given, const Warn& warn) {
  TableSpec spec = given;
  std::erase_if(spec.others, [](const ColumnSpec& column) { return column.type < ColumnType::id; });
  std::vector<std::size_t> places;
  if (!given.inputs.empty()) places = find_inputs(table, given, columns);

  std::map<std::string, std::vector<std::size_t>> left_out;  // by the reason
  for (const std::size_t c : given.inputs.empty() ? columns : std::vector<std::size_t>()) {
    const auto [type, reason] = choose_column(table, c, table.cells(c, rows), groups);
    if (reason != nullptr) left_out[reason].push_back(c);
    const bool is_input = type < ColumnType::target;
    (is_input ? spec.inputs : spec.others).push_back({.name = table.name_of(c), .type = type});
    // This fails if two columns have the name.
    if (is_input) places.push_back(table.column_headed(cell_of(table.header, c)).value_or(c));
  }
  for (const auto& [reason, which] : left_out)
    warn(fmt::format("in {}, the column{} {} {} left out for {}", table.path.string(),
                     which.size() > 1 ? "s" : "", table.titles(which),
                     which.size() > 1 ? "are" : "is", reason));
  if (spec.inputs.empty())
    fail("{} has no column to learn from; add some with numbers or categories",
         table.path.string());

  for (std::size_t i = 0; ColumnSpec & column : spec.inputs) {
    const Cells cells = table.cells(places[i++], rows);
    const bool is_new = !column.missing;
    detect_format(cells, table.usual_mark, column, warn);
    if (column.type == ColumnType::category) {
      CategoryIndex categories(column);
      if (std::ranges::all_of(rows, [&](int row) {
            return categories.find(cells.column.cell(row)) == CategoryIndex::unknown;
          }))
        cells.fail_at(
            rows[0],
            "is not among that column's categories, and nor is any other cell; correct the spec");
      continue;
    }
    const std::vector<double> values = read_numbers(cells, column, table.separator);
    if (std::ranges::all_of(values, [](double value) { return std::isnan(value); }))
      cells.fail_at(rows[0], fmt::format("is not a {}, and nor is any other cell; correct the spec",
                                         to_string(column.type)));
    if (is_new && column.clip == NumberRange{}) column.clip = outlier_limits(values);
    measure_column(values, column);
  }
  return spec;
}

std::vector<std::size_t> find_inputs(const Table& table, const TableSpec& spec,
                                     std::vector<std::size_t> columns) {
  const std::string name = table.path.string();
  if (spec.width_without_header > 0) return columns_by_number(table, spec);
  if (spec.inputs[0].name.empty()) {
    std::erase_if(columns, [&](std::size_t c) { return table.is_index(c); });
    check_takes_numbers(spec, columns.size(), name);
    return columns;
  }
  if (table.header.empty() && columns.size() == spec.inputs.size()) return columns;
  std::vector<std::size_t> places;
  std::vector<bool> is_taken(table.width);
  std::vector<std::string> absent;
  for (const ColumnSpec& column : spec.inputs) {
    // A column with an empty header is named by its number.
    std::optional<std::size_t> found = table.column_called(column.name);
    if (found && !table.column_headed(column.name) && !cell_of(table.header, *found).empty())
      found.reset();
    if (found && !is_taken[*found])
      is_taken[places.emplace_back(*found)] = true;
    else
      absent.push_back(column.name);
  }
  if (!absent.empty() && !std::ranges::all_of(table.header, is_utf8)) fail_not_utf8(name);
  if (!absent.empty() && !spec.is_measured)
    fail("{} lacks the column '{}'; correct that name in its spec", name, printable(absent[0]));
  if (!absent.empty())
    fail("{} lacks the column{} '{}', which the training rows have; add {}{}", name,
         absent.size() > 1 ? "s" : "", printable(fmt::format("{}", fmt::join(absent, "', '")), 300),
         absent.size() > 1 ? "them" : "it",
         table.header.empty() ? " under a header" : ", with empty cells where nothing is known");
  return places;
}

}  // namespace convlet
