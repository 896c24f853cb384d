// A table with a sample in each row, and a number, a date or a category in each column.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "data/collector.h"
#include "data/readers/table.h"
#include "data/table_layout.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// Where this table has the layout's columns. `others` are those that hold no target and no split.
std::vector<std::size_t> find_columns(const Table& table, const TableLayout& layout,
                                      std::vector<std::size_t> others) {
  const std::string name = table.path.string();
  if (layout.inputs[0].name.empty()) {
    std::erase_if(others, [&](std::size_t c) { return table.is_index(c); });
    check_takes_numbers(layout, others.size(), name);
    return others;
  }
  std::vector<std::size_t> columns;
  std::vector<std::string> absent;
  for (const TableColumn& column : layout.inputs)
    if (const std::optional<std::size_t> found = table.column_called(column.name))
      columns.push_back(*found);
    else
      absent.push_back(column.name);
  // With no header, a table without its targets has the rest in their order.
  if (table.header.empty() && others.size() == layout.inputs.size()) return others;
  if (!absent.empty())
    fail("{} lacks the column{} '{}', which the training rows have; add {}{}", name,
         absent.size() > 1 ? "s" : "", printable(fmt::format("{}", fmt::join(absent, "', '")), 300),
         absent.size() > 1 ? "them" : "it",
         table.header.empty() ? " under a header" : ", with empty cells where nothing is known");
  return columns;
}

/// Turns rows into inputs, and counts the cells that it cannot use.
class RowEncoder {
 public:
  RowEncoder(const Table& table, const TableLayout& layout, std::vector<std::size_t> columns)
      : table_(table), layout_(layout), columns_(std::move(columns)), places_(columns_.size()) {
    for (std::size_t i = 0; i < places_.size(); ++i)
      for (const std::string& category : layout.inputs[i].categories)
        places_[i].emplace(key_of_category(category), places_[i].size());
  }

  void encode(const Csv& csv, std::span<float> inputs) {
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const TableColumn& column = layout_.inputs[i];
      const std::string& cell = cell_of(csv.row(), columns_[i]);
      if (is_missing(cell)) missing_.add(csv, columns_[i]);
      if (column.categories.empty()) {
        const auto number = column.is_date ? date_in(cell) : quantity_in(cell, table_.thousands);
        inputs[0] = number ? static_cast<float>(*number) : stand_in(column, rows_);
        if (!number && column.marks_missing) inputs[1] = 1;
        if (!number && !is_missing(cell)) unreadable_.add(csv, columns_[i]);
      } else if (const auto found = places_[i].find(key_of_category(cell));
                 found != places_[i].end()) {
        inputs[found->second] = 1;
      } else if (!is_missing(cell)) {
        unknown_.add(csv, columns_[i]);
      }
      inputs = inputs.subspan(input_count(column));
    }
    ++rows_;
  }

  /// In the rows that the layout was made from, an unknown category is only a rare one.
  void tell(const Collector& collector, bool made_layout) const {
    const auto warn = [&](const Faults& faults, const char* what, const char* treatment) {
      if (faults.cells == 0) return;
      collector.warn(fmt::format(
          "{} has {} {} cell{} in {} ({}line {}{}); {}", table_.path.string(), faults.cells, what,
          faults.cells > 1 ? "s" : "",
          table_.titles({faults.columns.begin(), faults.columns.end()}),
          faults.cells > 1 ? "the first on " : "", faults.line,
          faults.first.empty() ? "" : ": '" + printable(faults.first, 40) + "'", treatment));
    };
    warn(missing_, "missing", "the training rows' mean stands in for a missing number");
    warn(unreadable_, "unreadable", "what is no number there counts as missing");
    if (!made_layout) warn(unknown_, "unfamiliar", "a category that was not learnt counts as none");
  }

 private:
  struct Faults {
    std::size_t cells = 0;
    std::set<std::size_t> columns;
    std::size_t line = 0;
    std::string first;

    void add(const Csv& csv, std::size_t column) {
      columns.insert(column);
      if (cells++ > 0) return;
      line = csv.line();
      first = cell_of(csv.row(), column);
    }
  };

  const Table& table_;
  const TableLayout& layout_;
  std::vector<std::size_t> columns_;
  std::vector<std::map<std::string, std::size_t>> places_;  // of each column's categories
  std::size_t rows_ = 0;
  Faults missing_, unreadable_, unknown_;
};

Labels read_features(const Table& table, std::vector<std::size_t> columns,
                     const Labelling& labelling, Split split, Collector& collector) {
  const auto is_in_split = [&](const Csv& csv) {
    return labelling.split_of(csv).value_or(split) == split;
  };
  const RowFilter is_wanted = [&](const Csv& csv) {
    return is_in_split(csv) && !labelling.lacks_target(csv);
  };

  Labels labels;
  std::size_t without_target = 0;
  table.for_each_row([&](const Csv& csv) {
    if (csv.row().size() > table.width)
      csv.fail_here(fmt::format("there are {} cells, not {}; put text with '{}' in quotes",
                                csv.row().size(), table.width, table.separator));
    if (is_wanted(csv))
      labels.add(labelling.label_of(csv));
    else if (is_in_split(csv))
      ++without_target;
  });
  if (labels.of_image.empty()) no_rows(table.path);
  if (without_target > 0)
    collector.warn(fmt::format("{} row{} of {} left out, for want of a value to predict",
                               without_target, without_target > 1 ? "s" : "",
                               table.path.string() + (without_target > 1 ? " are" : " is")));

  TableLayout& layout = collector.table;
  const bool makes_layout = layout.inputs.empty();
  if (makes_layout)
    layout.inputs = survey_columns(table, columns, is_wanted, collector);
  else
    columns = find_columns(table, layout, std::move(columns));

  collector.expect_rows(table.path.string(), labels.of_image.size());
  RowEncoder encoder(table, layout, std::move(columns));
  std::vector<float> inputs(shape_of_rows(layout).channels);
  table.for_each_row([&](const Csv& csv) {
    if (!is_wanted(csv)) return;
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
  const Labelling labelling(table, answers, search);
  std::vector<std::size_t> others(table.width);
  std::iota(others.begin(), others.end(), 0);
  std::erase_if(others, [&](std::size_t c) { return std::ranges::count(answers, c) > 0; });

  TableReading reading{{}, labelling.is_sure};
  for (const Split one : labelling.splits_in(table, split)) {
    Source source = labelling.source(table, "the table");
    source.how_to_label =
        search.options.table.targets.empty()
            ? fmt::format("set {} to the column to predict, one of {}", option("target"),
                          table.titles(others))
            : fmt::format("add the column '{}'", printable(search.options.table.targets[0]));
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
