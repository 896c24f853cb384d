#include "app/datasets/layouts/labelling.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "app/datasets/load/targets.h"
#include "app/samples/classes.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// For a column such as is_valid, the split of the rows where it is true.
std::optional<Split> split_if_true(std::string key) {
  if (!key.starts_with("is")) return std::nullopt;
  if (key.ends_with("image")) key.resize(key.size() - 5);
  return split_named(key.substr(2));
}

/// Image sizes, box coordinates, and the bookkeeping columns of annotation tools.
bool is_never_a_label(const std::string& key) {
  std::string letters = key;
  std::erase_if(letters, [](char c) { return c >= '0' && c <= '9'; });
  return std::ranges::count(image_column_names, key == "name" ? "" : key) > 0 ||
         is_one_of(letters,
                   {"x",         "y",         "w",       "h",         "width",     "height",
                    "xmin",      "ymin",      "xmax",    "ymax",      "roix",      "roiy",
                    "cx",        "cy",        "left",    "top",       "right",     "bottom",
                    "bbox",      "size",      "fold",    "kfold",     "date",      "timestamp",
                    "annotator", "notes",     "comment", "createdat", "updatedat", "annotationid",
                    "leadtime",  "confidence"});
}

/// The target columns that the options name, or else the model's. Empty if the table lacks them, as
/// a competition's test table does.
std::vector<std::size_t> named_targets(const Table& table, const Search& search) {
  const DatasetOptions& options = search.options;
  const bool must_have = !options.target.empty() && search.wants_labels &&
                         split_named(table.path.stem().string()) != Split::test;
  std::vector<std::size_t> columns;
  if (!options.label_column.empty()) return columns;
  // If the training table had no header, its column numbers apply only to a table of equal width.
  const std::size_t whole = options.spec.table.width_without_header;
  const bool is_same_form = table.header.empty() || table.kind == Table::Kind::features;
  if (whole > 0 && !must_have && (table.width != whole || !is_same_form)) return columns;
  for (const std::string& name :
       options.target.empty() ? options.spec.table.names_of(ColumnType::target) : options.target) {
    const auto column = must_have                              ? table.chosen_column(name, "target")
                        : whole > 0 || !options.target.empty() ? table.column_called(name)
                                                               : table.column_headed(name);
    if (!column) return {};
    if (std::ranges::count(columns, *column) > 0)
      fail(ErrorKind::option, "{} names the column '{}' twice; name it once", option("target"),
           printable(name));
    columns.push_back(*column);
  }
  return columns;
}

/// The type that the spec gives to a column of this table, if it lists that one.
std::optional<ColumnType> listed_type(const Table& table, std::size_t column,
                                      const TableSpec& spec) {
  const std::string key = key_of_header(table.name_of(column));
  for (const std::vector<ColumnSpec>* list : {&spec.others, &spec.inputs})
    for (const ColumnSpec& one : *list)
      if (key_of_header(one.name) == key) return one.type;
  return std::nullopt;
}

bool may_hold_splits(const Table& table, std::size_t column, const TableSpec& spec) {
  return listed_type(table, column, spec).value_or(ColumnType::split) == ColumnType::split;
}

}  // namespace

/// What a column holds, over all the rows.
struct Labelling::Profile {
  static constexpr std::size_t most_values = 5000;

  std::set<std::string> values;  // up to `most_values`
  std::size_t filled = 0;
  bool numeric = true;
  bool fractional = false;
  bool binary = true;

  void add(const std::string& cell) {
    if (cell.empty()) return;
    ++filled;
    if (values.size() >= most_values || !values.insert(cell).second) return;
    const std::optional<double> number = number_in(cell);
    numeric = numeric && number;
    fractional = fractional || (number && std::isfinite(*number) && *number != std::floor(*number));
    binary = binary && boolean_in(cell);
  }
  bool could_be_classes() const {
    return !fractional && values.size() > 1 && values.size() < filled &&
           values.size() < most_values;
  }
};

std::optional<std::size_t> Labelling::named_label(const Table& table, const Search& search) {
  if (!search.options.label_column.empty())
    return search.wants_labels ? table.chosen_column(search.options.label_column, "label_column")
                               : table.column_called(search.options.label_column);
  if (const std::vector targets = named_targets(table, search); !targets.empty()) return targets[0];
  if (!search.options.target.empty()) return std::nullopt;
  if (table.kind == Table::Kind::features) {
    if (!search.options.spec.table.names_of(ColumnType::target).empty()) return std::nullopt;
    // In a table of features, a header such as "category" may well name an input.
    const auto named = table.column(
        std::array<std::string_view, 6>{"target", "label", "labels", "class", "y", "species"});
    return named && listed_type(table, *named, search.options.spec.table) ? std::nullopt : named;
  }
  if (const auto named = table.column(label_column_names)) return named;
  // Beside x, width or height, y is a coordinate and not a label.
  constexpr std::array<std::string_view, 5> of_boxes{"x", "w", "h", "width", "height"};
  return table.column(of_boxes) ? std::nullopt : table.column(std::array<std::string_view, 1>{"y"});
}

std::optional<std::size_t> Labelling::named_split(const Table& table,
                                                  const DatasetOptions& options) {
  const TableSpec& spec = options.spec.table;
  for (const std::string& name : spec.names_of(ColumnType::split))
    if (const auto column = table.column_headed(name)) return column;
  for (std::size_t c = 0; c < table.keys.size(); ++c) {
    const std::string& key = table.keys[c];
    const std::string& first = cell_of(table.sample[0], c);
    // In a table of features, the header alone does not show that this is a split column.
    if (table.kind == Table::Kind::features && !split_named(first)) continue;
    if (is_one_of(key, {"split", "subset", "partition", "usage"}) ||
        (key == "set" && !boolean_in(first)) || (split_if_true(key) && boolean_in(first)))
      return may_hold_splits(table, c, spec) ? std::optional(c) : std::nullopt;
  }
  return std::nullopt;
}

std::vector<std::size_t> Labelling::named_columns(const Table& table, const Search& search) {
  std::vector<std::size_t> columns = named_targets(table, search);
  for (const auto column : {named_label(table, search), named_split(table, search.options)})
    if (column && std::ranges::count(columns, *column) == 0) columns.push_back(*column);
  return columns;
}

Labelling::Labelling(const Table& table, std::vector<std::size_t> columns,
                     GroupColumns group_columns, const Search& search)
    : split(named_split(table, search.options)),
      groups(std::move(group_columns)),
      label_(named_label(table, search)) {
  const DatasetOptions& options = search.options;
  const std::vector<std::size_t> named = named_targets(table, search);
  const bool is_given = !options.label_column.empty() || !options.target.empty() ||
                        !named.empty() || table.kind == Table::Kind::features;
  if (label_ && std::ranges::count(columns, *label_) == 0) label_.reset();
  if (split == label_) split.reset();
  is_sure = label_.has_value();
  std::erase_if(columns, [&](std::size_t c) {
    return c != label_ && c != split &&
           (table.is_index(c) || (groups.is_named && c == groups.group));
  });

  if (columns.size() == 1 && !split) {  // a single candidate needs no pass over the rows
    if (!is_never_a_label(cell_of(table.keys, columns[0])) && !is_given) label_ = columns[0];
  } else if (!columns.empty()) {
    table.load(columns);
    std::map<std::size_t, Profile> profiles;
    for (const std::size_t c : columns) {
      Profile& profile = profiles[c];
      for (const Cells cells = table.cells(c); const int row : cells.rows)
        profile.add(cells.column.cell(row));
    }
    choose_split(table, profiles, options.spec.table);
    if (search.wants_labels && !is_given) choose_label(table, profiles, options.objective);
  }
  if (!search.wants_labels) return;
  if (named.size() > 1) targets = named;
  if (!targets.empty() || !label_) return;
  targets = {*label_};
  const auto has_several_tags = [&](const Csv::Row& row) {
    return cell_of(row, targets[0]).find_first_of("|;") != std::string::npos;
  };
  lists_tags = options.objective ? targets_are_tags(options.objective)
                                 : is_named_for_tags(cell_of(table.header, *label_)) ||
                                       std::ranges::count_if(table.sample, has_several_tags) > 2;
}

void Labelling::choose_split(const Table& table, std::map<std::size_t, Profile>& profiles,
                             const TableSpec& spec) {
  const auto is_split = [](const std::string& value) {
    return split_named(value) && !contains(value, "/") && value.size() <= 16 &&
           words_of(value).size() <= 2;
  };
  for (const auto& [column, profile] : profiles)
    if (!split && column != label_ && profile.values.size() > 1 && profile.values.size() <= 12 &&
        std::ranges::all_of(profile.values, is_split) && may_hold_splits(table, column, spec))
      split = column;
  if (!split) return;

  const std::vector names(profiles[*split].values.begin(), profiles[*split].values.end());
  const std::string& key = cell_of(table.keys, *split);
  if (const std::optional<Split> if_true = split_if_true(key)) {
    const Split if_false = if_true == Split::train ? Split::test : Split::train;
    split_by_cell[""] = if_false;
    for (const std::string& name : names)
      if (const auto truth = boolean_in(name)) split_by_cell[name] = *truth ? *if_true : if_false;
  } else if (key == "partition" && names == std::vector<std::string>{"0", "1", "2"}) {
    split_by_cell = {{"0", Split::train}, {"1", Split::validation}, {"2", Split::test}};  // CelebA
  } else {
    for (const std::string& name : names)
      if (const auto named = names.size() <= 12 ? split_among(name, names) : split_named(name))
        split_by_cell[name] = *named;
  }
  profiles.erase(*split);
}

void Labelling::choose_label(const Table& table, std::map<std::size_t, Profile>& profiles,
                             std::optional<ObjectiveKind> objective) {
  std::vector<std::size_t> binary;
  std::vector<std::size_t> possible;
  for (const auto& [column, profile] : profiles) {
    if (profile.filled == 0) continue;
    if (profile.binary) binary.push_back(column);
    if (!is_never_a_label(cell_of(table.keys, column))) possible.push_back(column);
  }
  const auto names_a_group = [&](std::size_t c) { return groups.has(c); };
  if (binary.size() > 1) std::erase_if(possible, names_a_group);
  const auto has_single_one = [&](const Csv::Row& row) {
    return std::ranges::count_if(
               binary, [&](std::size_t c) { return boolean_in(cell_of(row, c)) == true; }) == 1;
  };
  if (!label_ && binary.size() > 1 &&
      (targets_are_tags(objective) || (!objective && std::ranges::includes(binary, possible)))) {
    std::vector<int> ones(table.loaded->rows.size());
    for (const std::size_t c : binary)
      for (const Cells cells = table.cells(c); const int row : cells.rows)
        ones[row] += boolean_in(cells.column.cell(row)) == true ? 1 : 0;
    // A single row with several 1s may be a typo.
    if (objective || std::ranges::count_if(ones, [](int count) { return count > 1; }) > 1) {
      targets = binary;
      is_sure = true;
      return;
    }
  }
  // One of three or more one-hot columns may be headed "target" or "y". With only two binary
  // columns, the named one is the label and the other its complement.
  const bool has_named = label_ && (!profiles[*label_].binary || binary.size() < 3);
  if (binary.size() > 1 && !has_named &&
      (std::ranges::all_of(table.sample, has_single_one) ||
       (!label_ && binary.size() > 2 && std::ranges::includes(binary, possible)))) {
    targets = binary;
    is_one_hot = is_sure = true;
    return;
  }

  if (label_) {
    // Warn if another column also has a label's name, unless it maps one-to-one to this one.
    for (const std::size_t other : possible) {
      if (other == label_ ||
          std::ranges::count(label_column_names, cell_of(table.keys, other)) == 0)
        continue;
      std::unordered_map<std::string, std::string> spelling;
      bool same = profiles[other].values.size() == profiles[*label_].values.size();
      const Column& labels = table.cells(*label_).column;
      for (const Cells cells = table.cells(other); const int row : cells.rows) {
        const std::string value = cells.column.cell(row);
        same = same && spelling.emplace(labels.cell(row), value).first->second == value;
      }
      if (!same)
        warnings.push_back(fmt::format(
            "the labels of {} are taken from {}, but could be in {}; {} decides",
            table.path.string(), table.title(*label_), table.title(other), option("label_column")));
      break;
    }
    return;
  }

  std::vector<std::size_t> likely = possible;
  if (possible.size() > 1)
    std::erase_if(likely, [&](std::size_t c) {
      return targets_are_numbers(objective) ? !profiles[c].numeric
                                            : !profiles[c].could_be_classes();
    });
  // A column that names a person is the class only if there is no other candidate.
  if (!std::ranges::all_of(likely, names_a_group)) std::erase_if(likely, names_a_group);
  // With no header, a name and the four numbers of a box, as in Tiny ImageNet.
  const auto is_text = [&](std::size_t c) { return !profiles[c].numeric; };
  if (table.header.empty() && possible.size() == 5 && std::ranges::count_if(possible, is_text) == 1)
    likely = {*std::ranges::find_if(possible, is_text)};
  if (likely.size() == 1) label_ = likely[0];
  if (label_ || possible.empty()) return;
  if (likely.empty()) likely = possible;
  fail("{} has {} columns that could hold the class, {}; choose one with {}, or any number with {}",
       table.path.string(), likely.size(), table.titles(likely), option("label_column"),
       option("target"));
}

}  // namespace convlet
