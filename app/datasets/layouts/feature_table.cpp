// A table with a sample in each row, and a number, a date or a category in each column.
#include <algorithm>
#include <numeric>

#include "app/datasets/layouts/input_columns.h"
#include "app/datasets/layouts/row_labels.h"
#include "app/datasets/load/targets.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// Whether the last row is a spreadsheet's totals. If several rows say "total", it is a category.
bool ends_with_totals(const Table& table) {
  const auto says_total = [](const std::string& cell) {
    return cell.size() <= 12 &&
           is_one_of(lower_case(cell), {"total", "total:", "totals", "grand total", "sum"});
  };
  for (std::size_t c = 0; c < table.width; ++c) {
    const Cells cells = table.cells(c);
    if (const std::string last = cells.column.cell(cells.rows.back()); !last.empty())
      return says_total(last) && cells.rows.size() > 1 &&
             std::ranges::count_if(
                 cells.rows, [&](int row) { return says_total(cells.column.cell(row)); }) == 1;
  }
  return false;
}

std::string warning_of_outlying_targets(const Source& source) {
  const std::vector<double>& numbers = source.labels.numbers;
  if (source.labels.width != 1) return {};
  const auto is_outlying = [usual = usual_range(numbers)](double number) {
    return !std::isnan(number) && !usual.has(number);
  };
  const auto first = std::ranges::find_if(numbers, is_outlying);
  if (first == numbers.end()) return {};
  return fmt::format(
      "in '{}' of {}, {} of the numbers, such as {}, lie far from the others; correct any typos, "
      "since outliers affect the whole model",
      printable(source.target_columns()[0]), source.name,
      std::ranges::count_if(numbers, is_outlying), *first);
}

/// One split of the table.
struct FeatureRows {
  std::shared_ptr<const RowLabels> labels;
  std::vector<std::size_t> columns;  // those that hold no target and no split
  std::vector<int> rows{};
  std::vector<int> places{};      // each row's position in its split, counting dropped rows
  std::string outlier_warning{};  // given only if the targets turn out to be numbers
  bool made_the_spec = false;

  void detect(Collector& collector) {
    TableSpec& spec = collector.spec.table;
    if (spec.is_measured && !spec.inputs.empty()) return;
    const TableSpec found = detect_inputs(labels->table(), columns, rows,
                                          labels->labelling().groups, spec, collector.warner());
    spec.inputs = found.inputs;
    spec.others = found.others;
    made_the_spec = true;
    if (!outlier_warning.empty() && targets_are_numbers(collector.spec.objective))
      collector.warn(outlier_warning);
  }

  void read(Collector& collector) const {
    const Table& table = labels->table();
    const TableSpec& spec = collector.spec.table;
    std::vector<Cells> inputs;
    for (const std::size_t c : find_inputs(table, spec, columns)) {
      if (!std::ranges::binary_search(columns, c) && !collector.options().target.empty())
        fail(ErrorKind::option,
             "the column {} of {} is one of the model's inputs; train a new model for that {}",
             table.title(c), table.path.string(), option("target"));
      inputs.push_back(table.cells(c, rows));
    }
    collector.add_rows(table.path.string(), std::move(inputs), made_the_spec);

    SampleDetails& details = collector.details;
    details.rows = places;
    const std::vector<std::string> id_names = spec.names_of(ColumnType::id);
    const auto ids = id_names.empty() ? std::nullopt : table.column_headed(id_names[0]);
    const Column* id_column = ids ? &table.cells(*ids).column : nullptr;
    for (const int row : rows) {
      if (id_column != nullptr) details.ids.add(id_column->cell(row));
      labels->add_details(row, details);
    }
  }
};

std::string how_to_name_target(const FeatureRows& rows, const DatasetOptions& options) {
  const std::vector<std::string> known =
      options.target.empty() ? options.spec.table.names_of(ColumnType::target) : options.target;
  return known.empty() ? fmt::format("set {} to the column to predict, one of {}", option("target"),
                                     rows.labels->table().titles(rows.columns))
                       : fmt::format("add the column '{}'", printable(known[0]));
}

Source source_of(FeatureRows blank, Split split, const DatasetOptions& options) {
  const auto rows = std::make_shared<FeatureRows>(std::move(blank));
  const RowLabels& labels = *rows->labels;
  Source source = labels.source("table", "the table");
  source.has_flat_rows = true;
  source.how_to_label = how_to_name_target(*rows, options);
  int count = 0;
  for (const int row : labels.table().loaded->rows) {
    if (labels.split_of(row) != split) continue;
    if (const int place = count++; !labels.lacks_target(row)) {
      rows->rows.push_back(row);
      rows->places.push_back(place);
      labels.add_label(row, source.labels);
    }
  }
  if (rows->rows.empty()) no_rows(labels.table().path);
  if (const std::size_t lacking = count - rows->rows.size(); lacking > 0)
    source.warnings.push_back(fmt::format("{} row{} of {} {} left out, as the target is missing",
                                          lacking, lacking > 1 ? "s" : "", source.name,
                                          lacking > 1 ? "are" : "is"));
  rows->outlier_warning = warning_of_outlying_targets(source);
  source.read_with(rows);
  return source;
}

}  // namespace

TableReading read_feature_table(Table table, const Search& search, TablePlace place) {
  std::vector<std::size_t> columns(table.width);
  std::iota(columns.begin(), columns.end(), 0);
  table.load(columns);
  std::vector<int>& rows = table.loaded->rows;
  if (rows.empty()) no_rows(table.path);
  if (search.wants_labels && ends_with_totals(table)) {
    table.warnings.push_back(fmt::format("{}, {} is taken for a row of totals, and is left out",
                                         table.path.string(), table.origin().place(rows.back())));
    rows.pop_back();
  }

  if (const std::size_t line = table.loaded->line_after_empty_cells;
      line > 0 && !search.wants_labels)
    table.warnings.push_back(
        fmt::format("{} has rows of empty cells, as before line {}, which get no prediction; write "
                    "NA in a cell to "
                    "have such a row predicted",
                    table.path.string(), line));

  const std::vector<std::size_t> reserved = Labelling::named_columns(table, search);
  const std::set<std::size_t> is_reserved(reserved.begin(), reserved.end());
  std::erase_if(columns, [&](std::size_t c) { return is_reserved.contains(c); });
  const auto labels = std::make_shared<const RowLabels>(
      table, Labelling(table, reserved, find_group_columns(table, search), search), search.options,
      place);
  TableReading reading{{}, labels->labelling().is_sure};
  for (const Split split : labels->splits())
    reading.sources[split] = source_of({labels, columns}, split, search.options);
  return reading;
}

}  // namespace convlet
