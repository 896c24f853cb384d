// A table with a sample in each row, and a number, a date or a category in each column.
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "app/datasets/layouts/row_encoder.h"
#include "app/datasets/load/collector.h"
#include "data/table_layout.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// With no header, a table has the training table's columns, perhaps without the targets.
std::vector<std::size_t> columns_by_number(const Table& table, const TableLayout& layout) {
  const std::size_t whole = layout.width_without_header;
  const bool lacks_targets = table.width + layout.targets.size() == whole;
  if (table.width != whole && !lacks_targets)
    fail("{} has {} columns, and the training table had {}; give those, with or without the target",
         table.path.string(), table.width, whole);
  const auto place = [](const std::string& name) {
    return parse_number<std::size_t>(name).value_or(1) - 1;
  };
  std::vector<std::size_t> columns;
  for (const TableColumn& column : layout.inputs) {
    const auto is_before = [&](const std::string& target) {
      return lacks_targets && place(target) < place(column.name);
    };
    columns.push_back(place(column.name) - std::ranges::count_if(layout.targets, is_before));
  }
  return columns;
}

/// Where this table has the layout's columns. `others` are those that hold no target and no split.
std::vector<std::size_t> find_columns(const Table& table, const TableLayout& layout,
                                      std::vector<std::size_t> others) {
  const std::string name = table.path.string();
  if (layout.width_without_header > 0) return columns_by_number(table, layout);
  if (layout.inputs[0].name.empty()) {
    std::erase_if(others, [&](std::size_t c) { return table.is_index(c); });
    check_takes_numbers(layout, others.size(), name);
    return others;
  }
  if (table.header.empty() && others.size() == layout.inputs.size()) return others;
  std::vector<std::size_t> columns;
  std::vector<std::string> absent;
  for (const TableColumn& column : layout.inputs)
    if (const std::optional<std::size_t> found = table.column_called(column.name))
      columns.push_back(*found);
    else
      absent.push_back(column.name);
  if (!absent.empty())
    fail("{} lacks the column{} '{}', which the training rows have; add {}{}", name,
         absent.size() > 1 ? "s" : "", printable(fmt::format("{}", fmt::join(absent, "', '")), 300),
         absent.size() > 1 ? "them" : "it",
         table.header.empty() ? " under a header" : ", with empty cells where nothing is known");
  return columns;
}

/// The line of a spreadsheet's closing sums, or 0. On several rows, the word is a category.
std::size_t line_of_totals(const Table& table) {
  std::size_t found = 0, line = 0, last = 0;
  table.for_each_row([&](const Csv& csv) {
    last = csv.line();
    const auto first = std::ranges::find_if_not(csv.row(), &std::string::empty);
    if (first->size() <= 12 &&
        is_one_of(lower_case(*first), {"total", "total:", "totals", "grand total", "sum"}))
      line = last, ++found;
  });
  return found == 1 && line == last ? line : 0;
}

void warn_of_outlying_targets(const Table& table, const Labelling& labelling, const Labels& labels,
                              const Collector& collector) {
  std::vector<double> numbers;
  for (const std::int32_t label : labels.of_image)
    if (const auto number =
            label == Labels::none ? std::nullopt : parse_number<double>(labels.names[label]))
      numbers.push_back(*number);
  if (!labelling.label || numbers.size() < labels.of_image.size()) return;
  const auto [least, most] = plausible_range(numbers);
  const auto is_outlying = [low = least, high = most](double x) { return x < low || x > high; };
  if (const auto first = std::ranges::find_if(numbers, is_outlying); first != numbers.end())
    collector.warn(fmt::format(
        "in {} of {}, {} of the numbers, such as {}, lie far from the others; correct any slips, "
        "since they sway the whole model",
        table.title(*labelling.label), table.path.string(),
        std::ranges::count_if(numbers, is_outlying), *first));
}

Labels read_features(const Table& table, std::vector<std::size_t> columns,
                     const Labelling& labelling, Split split, Collector& collector) {
  const std::string name = table.path.string();
  TableLayout& layout = collector.table;
  const std::size_t totals = line_of_totals(table);
  if (totals > 0)
    collector.warn(fmt::format("{}, line {} is taken for the sums, and is left out", name, totals));
  const auto is_in_split = [&](const Csv& csv) {
    return csv.line() != totals && labelling.split_of(csv).value_or(split) == split;
  };
  const RowFilter is_wanted = [&](const Csv& csv) {
    return is_in_split(csv) && !labelling.lacks_target(csv);
  };

  Labels labels;
  std::size_t without_target = 0;
  SampleDetails& details = collector.details;
  table.for_each_row([&](const Csv& csv) {
    if (csv.row().size() > table.width)
      csv.fail_here(fmt::format("there are {} cells, not {}; put text with '{}' in quotes",
                                csv.row().size(), table.width, table.separator));
    if (!is_in_split(csv)) return;
    if (labelling.lacks_target(csv)) return void(++without_target);
    details.rows.push_back(static_cast<int>(labels.of_image.size() + without_target));
    labels.add(labelling.label_of(csv));
    if (labelling.groups.group) details.groups.add(labelling.group_of(csv));
  });
  if (labels.of_image.empty()) no_rows(table.path);
  if (without_target > 0)
    collector.warn(fmt::format("{} row{} of {} {} left out, for want of a value to predict",
                               without_target, without_target > 1 ? "s" : "", name,
                               without_target > 1 ? "are" : "is"));

  const bool makes_layout = layout.inputs.empty();
  if (makes_layout) {
    survey_columns(table, columns, labelling.groups, is_wanted, collector);
    warn_of_outlying_targets(table, labelling, labels, collector);
  } else {
    const std::vector<std::size_t> others =
        std::exchange(columns, find_columns(table, layout, columns));
    for (const std::size_t c : columns)
      if (!collector.options().target.empty() && !std::ranges::binary_search(others, c))
        fail(ErrorKind::option,
             "the column {} of {} is one of the model's inputs; train a new model for that {}",
             table.title(c), name, option("target"));
  }

  collector.expect_rows(name, labels.of_image.size());
  RowEncoder encoder(table, layout, std::move(columns));
  std::vector<float> inputs(shape_of_rows(layout).channels);
  const auto ids = layout.id.empty() ? std::nullopt : table.column_called(layout.id);
  table.for_each_row([&](const Csv& csv) {
    if (!is_wanted(csv)) return;
    if (ids) details.ids.add(cell_of(csv.row(), *ids));
    std::ranges::fill(inputs, 0);
    encoder.encode(csv, inputs);
    collector.add_rows(inputs);
  });
  encoder.tell(collector, makes_layout);
  return labels;
}

}  // namespace

TableReading read_feature_table(const Table& table, const Search& search, Split split) {
  const std::vector<std::size_t> answers = Labelling::named_columns(table, search);
  const Labelling labelling(table, answers, find_group_columns(table, search), search);
  std::vector<std::size_t> others(table.width);
  std::iota(others.begin(), others.end(), 0);
  std::erase_if(others, [&](std::size_t c) { return std::ranges::count(answers, c) > 0; });

  const std::vector<std::string>& known =
      search.options.target.empty() ? search.options.table.targets : search.options.target;
  TableReading reading{{}, labelling.is_sure};
  for (const Split one : labelling.splits_in(table, split)) {
    Source source = labelling.source(table, "the table");
    source.how_to_label =
        known.empty()
            ? fmt::format("set {} to the column to predict, one of {}", option("target"),
                          table.titles(others))
            : fmt::format("that takes the column '{}'{}", printable(known[0]),
                          one == Split::test ? ", or " + option("split", "validation").text() : "");
    source.read = [=, fix = source.how_to_label](Collector& collector) {
      if (!labelling.is_sure && collector.options().need_labels && collector.table.inputs.empty())
        fail(ErrorKind::option, "{} does not say what to predict; {}", table.path.string(), fix);
      return read_features(table, others, labelling, one, collector);
    };
    reading.sources[one] = std::move(source);
  }
  return reading;
}

}  // namespace convlet
