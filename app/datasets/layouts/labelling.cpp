// Tells which columns of a table give the class and the split, by their names and what they hold.
#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "app/datasets/layouts/table.h"
#include "app/datasets/load/targets.h"
#include "data/classes.h"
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

/// Sizes, boxes and what labelling tools add of their own.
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

/// Those that the options name, or else the model's, if the table has them. A competition's test
/// table has none.
std::vector<std::size_t> named_targets(const Table& table, const Search& search) {
  const DatasetOptions& options = search.options;
  const bool must_have = !options.target.empty() && search.wants_labels &&
                         split_named(table.path.stem().string()) != Split::test;
  std::vector<std::size_t> columns;
  if (!options.label_column.empty()) return columns;
  // A model's target goes by its number only in a table that is as wide as the training one.
  if (const std::size_t whole = options.table.width_without_header;
      whole > 0 && table.width != whole)
    return columns;
  for (const std::string& name : options.target.empty() ? options.table.targets : options.target) {
    const auto column = must_have ? table.chosen_column(name, "target") : table.column_called(name);
    if (!column) return {};
    if (std::ranges::count(columns, *column) > 0)
      fail(ErrorKind::option, "{} names the column '{}' twice; name it once", option("target"),
           printable(name));
    columns.push_back(*column);
  }
  return columns;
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
    binary = binary && truth_in(cell);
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
    if (!search.options.table.targets.empty()) return std::nullopt;
    // Such names as category are as likely an input's.
    return table.column(
        std::array<std::string_view, 6>{"target", "label", "labels", "class", "y", "species"});
  }
  if (const auto named = table.column(label_column_names)) return named;
  // Unless it is where something lies.
  constexpr std::array<std::string_view, 5> of_boxes{"x", "w", "h", "width", "height"};
  return table.column(of_boxes) ? std::nullopt : table.column(std::array<std::string_view, 1>{"y"});
}

std::optional<std::size_t> Labelling::named_split(const Table& table) {
  for (std::size_t c = 0; c < table.keys.size(); ++c) {
    const std::string& key = table.keys[c];
    const std::string& first = cell_of(table.sample[0], c);
    // Among features, such a name may mean anything.
    if (table.kind == Table::Kind::features && !split_named(first)) continue;
    if (is_one_of(key, {"split", "subset", "partition", "usage"}) ||
        (key == "set" && !truth_in(first)) || (split_if_true(key) && truth_in(first)))
      return c;
  }
  return std::nullopt;
}

std::vector<std::size_t> Labelling::named_columns(const Table& table, const Search& search) {
  std::vector<std::size_t> columns = named_targets(table, search);
  for (const auto column : {named_label(table, search), named_split(table)})
    if (column && std::ranges::count(columns, *column) == 0) columns.push_back(*column);
  return columns;
}

Labelling::Labelling(const Table& table, std::vector<std::size_t> columns,
                     GroupColumns group_columns, const Search& search)
    : label(named_label(table, search)),
      split(named_split(table)),
      groups(std::move(group_columns)) {
  const DatasetOptions& options = search.options;
  const std::vector<std::size_t> targets = named_targets(table, search);
  const bool is_given = !options.label_column.empty() || !options.target.empty() ||
                        !targets.empty() || table.kind == Table::Kind::features;
  if (label && std::ranges::count(columns, *label) == 0) label.reset();
  if (split == label) split.reset();
  is_sure = label.has_value();
  std::erase_if(columns, [&](std::size_t c) {
    return c != label && (table.is_index(c) || (groups.is_named && c == groups.group));
  });

  if (columns.size() == 1 && !split) {  // which needs no pass over the rows
    if (!is_never_a_label(cell_of(table.keys, columns[0])) && !is_given) label = columns[0];
  } else if (!columns.empty()) {
    std::map<std::size_t, Profile> profiles;
    for (const std::size_t c : columns) profiles[c];
    table.for_each_row([&](const Csv& csv) {
      for (auto at = profiles.begin(); at != profiles.end() && at->first < csv.row().size(); ++at)
        at->second.add(csv.row()[at->first]);
    });
    choose_split(table, profiles);
    if (search.wants_labels && !is_given) choose_label(table, profiles, options.objective);
  }
  if (targets.size() > 1) several = targets;
  if (!several.empty() || !search.wants_labels) label.reset();
  if (!search.wants_labels) several.clear();
  const std::vector<std::size_t> of_labels = answer_columns();
  if (of_labels.empty()) return;
  named_classes_ = options.class_names;
  targets_are_numbers_ = std::ranges::any_of(table.sample, [&](const Csv::Row& row) {
    return quantity_in(cell_of(row, of_labels[0]), table.thousands).has_value();
  });
  lists_tags_ = label && options.objective.value_or(is_named_for_tags(cell_of(table.header, *label))
                                                        ? ObjectiveKind::multi_label
                                                        : ObjectiveKind::classification) ==
                             ObjectiveKind::multi_label;
  if (label && !options.objective)
    lists_tags_ =
        lists_tags_ || std::ranges::count_if(table.sample, [&](const Csv::Row& row) {
                         return cell_of(row, *label).find_first_of("|;") != std::string::npos;
                       }) > 2;
  if (!lists_tags_ && (options.objective == ObjectiveKind::regression || !targets.empty() ||
                       table.kind == Table::Kind::features))
    thousands_ = table.thousands;

  // A competition's table may leave the labels of its test rows empty.
  const auto has_label = [&](const Csv::Row& row) {
    return std::ranges::any_of(of_labels, [&](std::size_t c) { return !cell_of(row, c).empty(); });
  };
  if (!split && std::ranges::any_of(table.sample, has_label)) return;
  unlabelled_.fill(true);
  table.for_each_row([&](const Csv& csv) {
    if (has_label(csv.row()))
      unlabelled_.at(static_cast<std::size_t>(split_of(csv).value_or(Split::train))) = false;
  });
}

void Labelling::choose_split(const Table& table, std::map<std::size_t, Profile>& profiles) {
  const auto is_split = [](const std::string& value) {
    return split_named(value) && !contains(value, "/") && value.size() <= 16 &&
           words_of(value).size() <= 2;
  };
  for (const auto& [column, profile] : profiles)
    if (!split && column != label && profile.values.size() > 1 && profile.values.size() <= 12 &&
        std::ranges::all_of(profile.values, is_split))
      split = column;
  if (!split) return;

  const std::vector names(profiles[*split].values.begin(), profiles[*split].values.end());
  const std::string& key = cell_of(table.keys, *split);
  if (const std::optional<Split> if_true = split_if_true(key)) {
    const Split if_false = if_true == Split::train ? Split::test : Split::train;
    split_by_cell[""] = if_false;
    for (const std::string& name : names)
      if (const auto truth = truth_in(name)) split_by_cell[name] = *truth ? *if_true : if_false;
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
  const auto marks_in = [&](const Csv::Row& row) {
    return std::ranges::count_if(binary,
                                 [&](std::size_t c) { return truth_in(cell_of(row, c)) == true; });
  };
  const auto has_one_mark = [&](const Csv::Row& row) { return marks_in(row) == 1; };
  if (!label && binary.size() > 1 &&
      (objective == ObjectiveKind::multi_label ||
       (!objective && std::ranges::includes(binary, possible)))) {
    std::size_t with_several = 0;
    table.for_each_row([&](const Csv& csv) { with_several += marks_in(csv.row()) > 1 ? 1 : 0; });
    if (objective || with_several > 1) {  // one such row may be a slip
      several = binary;
      is_sure = true;
      return;
    }
  }
  // A class among them may be called "target" or "y", but two columns are as likely a label and its
  // opposite.
  const bool has_named = label && (!profiles[*label].binary || binary.size() < 3);
  if (binary.size() > 1 && !has_named &&
      (std::ranges::all_of(table.sample, has_one_mark) ||
       (!label && binary.size() > 2 && std::ranges::includes(binary, possible)))) {
    one_hot = binary;
    for (const std::size_t c : one_hot)
      class_names_.push_back(table.header.empty() ? std::to_string(class_names_.size())
                                                  : cell_of(table.header, c));
    label.reset();
    is_sure = true;
    return;
  }

  if (label) {
    // Another column that is named as a label is a rival, unless it only spells the same classes.
    for (const std::size_t other : possible) {
      if (other == label || std::ranges::count(label_column_names, cell_of(table.keys, other)) == 0)
        continue;
      std::unordered_map<std::string, std::string> spelling;
      bool same = profiles[other].values.size() == profiles[*label].values.size();
      table.for_each_row([&](const Csv& csv) {
        const std::string& value = cell_of(csv.row(), other);
        same = same && spelling.emplace(cell_of(csv.row(), *label), value).first->second == value;
      });
      if (!same)
        warnings_.push_back(fmt::format(
            "the labels of {} are taken from {}, but could be in {}; {} decides",
            table.path.string(), table.title(*label), table.title(other), option("label_column")));
      break;
    }
    return;
  }

  std::vector<std::size_t> likely = possible;
  if (possible.size() > 1)
    std::erase_if(likely, [&](std::size_t c) {
      return objective == ObjectiveKind::regression ? !profiles[c].numeric
                                                    : !profiles[c].could_be_classes();
    });
  // Who is in the picture is the class only if nothing else can be.
  if (!std::ranges::all_of(likely, names_a_group)) std::erase_if(likely, names_a_group);
  // With no header, a name and the four numbers of a box, as in Tiny ImageNet.
  const auto is_text = [&](std::size_t c) { return !profiles[c].numeric; };
  if (table.header.empty() && possible.size() == 5 && std::ranges::count_if(possible, is_text) == 1)
    likely = {*std::ranges::find_if(possible, is_text)};
  if (likely.size() == 1) label = likely[0];
  if (label || possible.empty()) return;
  if (likely.empty()) likely = possible;
  fail("{} has {} columns that could hold the class, {}; choose one with {}, or any number with {}",
       table.path.string(), likely.size(), table.titles(likely), option("label_column"),
       option("target"));
}

std::vector<std::size_t> Labelling::answer_columns() const {
  return label ? std::vector{*label} : several.empty() ? one_hot : several;
}

bool Labelling::has_no_labels(const Csv& csv) const {
  return (!label && one_hot.empty() && several.empty()) ||
         unlabelled_.at(static_cast<std::size_t>(split_of(csv).value_or(Split::train)));
}

bool Labelling::lacks_target(const Csv& csv) const {
  if (has_no_labels(csv) || lists_tags_) return false;
  return std::ranges::any_of(answer_columns(), [&](std::size_t c) {
    const std::string& cell = cell_of(csv.row(), c);
    const bool may_be_class =
        !targets_are_numbers_ && is_one_of(lower_case(cell), {"-", "--", ".", "none", "missing"});
    return is_missing(cell) && !may_be_class && std::ranges::count(named_classes_, cell) == 0;
  });
}

std::string Labelling::label_of(const Csv& csv) const {
  if (has_no_labels(csv)) return "";
  if (!several.empty()) {
    std::string cells;
    for (const std::size_t c : several) cells += Labels::between + answer_in(csv, c);
    return cells.substr(1);
  }
  if (!label) {
    std::vector<std::string_view> marked;
    for (std::size_t i = 0; i < one_hot.size(); ++i)
      if (truth_in(cell_of(csv.row(), one_hot[i])) == true) marked.emplace_back(class_names_[i]);
    if (marked.empty())
      csv.fail_here(fmt::format("no class is marked with 1; mark one, remove the row, or add {}",
                                option("objective", "multi-label")));
    if (marked.size() > 1)
      csv.fail_here(fmt::format(
          "both '{}' and '{}' are marked; mark one class in each row, or add {}",
          printable(marked[0]), printable(marked[1]), option("objective", "multi-label")));
    return std::string(marked[0]);
  }
  return answer_in(csv, *label);
}

std::string Labelling::answer_in(const Csv& csv, std::size_t column) const {
  const std::string& cell = cell_of(csv.row(), column);
  if (lists_tags_) return cell.empty() ? std::string(Labels::no_tags) : cell;
  if (cell.empty() && label) csv.fail_here("the label is empty; give it one, or remove the row");
  if (thousands_ && !parse_number<std::int64_t>(cell))
    if (const auto quantity = quantity_in(cell, *thousands_)) return fmt::format("{}", *quantity);
  const std::optional<double> number = number_in(cell);
  // A name such as 007 keeps its zeros.
  if (!number || cell.find_first_of(".,") == std::string::npos || *number != std::floor(*number) ||
      std::abs(*number) > 0x1p53)
    return cell;
  return std::to_string(static_cast<std::int64_t>(*number));
}

std::optional<Split> Labelling::split_of(const Csv& csv) const {
  if (!split) return std::nullopt;
  const std::string& cell = cell_of(csv.row(), *split);
  const auto found = split_by_cell.find(cell);
  if (found == split_by_cell.end())
    csv.fail_here(
        fmt::format("'{}' is not a split; write train, validation or test", printable(cell)));
  return found->second;
}

std::string Labelling::group_of(const Csv& csv) const {
  if (!groups.group) return {};
  const std::string& cell = cell_of(csv.row(), *groups.group);
  if (!is_missing(cell)) return cell;
  // A row with no patient may still name its lesion.
  for (const std::size_t column : groups.never_inputs)
    if (const std::string& other = cell_of(csv.row(), column); !is_missing(other))
      return fmt::format("column {}: {}", column + 1, other);
  return {};
}

std::set<Split> Labelling::splits_in(const Table& table, Split otherwise) const {
  if (!split) return {otherwise};
  std::set<Split> splits;
  table.for_each_row([&](const Csv& csv) { splits.insert(split_of(csv).value_or(otherwise)); });
  return splits;
}

Source Labelling::source(const Table& table, std::string_view layout) const {
  Source source{table.path.string(), fmt::format("add a column headed 'label', or name one with {}",
                                                 option("label_column"))};
  source.typed_labels = true;
  source.layout = fmt::format("{} {}", layout, table.path.filename().string());
  if (label) source.layout += " with labels in column " + table.title(*label);
  if (!one_hot.empty()) source.layout += fmt::format(" with {} one-hot columns", one_hot.size());
  if (!several.empty()) source.layout += " with targets in columns " + table.titles(several);
  const auto name_of = [&](std::size_t c) {
    return cell_of(table.header, c).empty() ? std::to_string(c + 1) : table.header[c];
  };
  for (const std::size_t c : one_hot.empty() ? answer_columns() : std::vector<std::size_t>())
    source.target_columns.push_back(name_of(c));
  if (groups.group) source.group_column = name_of(*groups.group);
  if (!is_utf8(source.group_column)) not_utf8(table.path);
  if (split) source.notes.push_back("splits from column " + table.title(*split));
  source.warnings = table.warnings;
  source.warnings.insert(source.warnings.end(), warnings_.begin(), warnings_.end());
  source.data_files = {table.path};
  return source;
}

}  // namespace convlet
