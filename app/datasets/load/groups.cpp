#include "app/datasets/load/groups.h"

#include <algorithm>
#include <map>
#include <regex>
#include <set>
#include <utility>

#include "app/datasets/layouts/table.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

bool names_groups(const DatasetOptions& options) {
  return !options.group.empty() || !options.group_pattern.empty();
}

bool has_groups(const Dataset::Impl& data) {
  return std::ranges::any_of(
      data.splits, [](const LabelledImages& split) { return !split.details.groups.names.empty(); });
}

std::regex compiled(const std::string& pattern) {
  constexpr std::size_t longest = 1000;
  try {
    if (pattern.size() <= longest)
      if (std::regex regex(pattern); regex.mark_count() > 0) return regex;
  } catch (const std::regex_error&) {
  }
  fail(ErrorKind::option,
       "'{}' is not a regular expression with a capture in brackets; set {} to one such as "
       "'(patient[0-9]+)_'",
       printable(pattern), option("group_pattern"));
}

/// If the file's name does not match, its whole path may.
std::string captured(const std::string& file, const std::regex& regex) {
  for (const std::string& text :
       {std::filesystem::path(file).filename().string(), normal_path(file)})
    if (std::smatch match; std::regex_search(text, match, regex)) return match[1];
  return {};
}

void group_by_pattern(const std::string& pattern, bool must_match, Dataset::Impl& data) {
  const std::regex regex = compiled(pattern);
  for (LabelledImages& split : data.splits) {
    Labels& groups = split.details.groups = {};
    if (must_match && split.has_answers() && split.names.empty())
      fail(ErrorKind::option, "{} has no image files for {} to match; name a column with {}",
           data.name, option("group_pattern"), option("group"));
    for (const std::string& file : split.names) {
      groups.add(captured(file, regex));
      if (must_match && split.has_answers() && groups.of_image.back() == Labels::none)
        fail(ErrorKind::option,
             "'{}' captures nothing in the name of {}; change {} so that it matches every file",
             printable(pattern), file, option("group_pattern"));
    }
  }
}

void add_for_each_file(const std::unordered_map<std::string, std::string>& by_file,
                       std::span<const std::string> files, Labels& to) {
  for (const std::string& file : files) {
    const auto found = by_file.find(normal_path(file));
    to.add(found == by_file.end() ? "" : found->second);
  }
}

/// The first table that has a column of groups decides which one it is. Returns its header.
std::string group_by_column(const Sources& sources, Dataset::Impl& data) {
  std::string column;
  for (const Split split : all_splits) {
    const std::optional<Source>& source = sources.splits.at(static_cast<std::size_t>(split));
    if (!source || source->group_column.empty()) continue;
    if (column.empty()) column = source->group_column;
    Labels& groups = data[split].details.groups;
    add_for_each_file(source->group_by_file, data[split].names, groups);
    if (words_of(source->group_column) != words_of(column)) groups = {};
  }
  return column;
}

/// Reads the side arrays that `is_wanted` accepts. Each result has a value for every sample of all
/// splits.
std::map<std::string, std::vector<std::string>> read_side_arrays(const Sources& sources,
                                                                 const Dataset::Impl& data,
                                                                 const auto& is_wanted) {
  std::size_t total = 0, first = 0;
  for (const LabelledImages& split : data.splits) total += split.images.count();
  std::map<std::string, std::vector<std::string>> columns;
  for (const Split split : all_splits) {
    const std::optional<Source>& source = sources.splits.at(static_cast<std::size_t>(split));
    const std::size_t count = data[split].images.count();
    if (!source || count == 0) continue;
    for (const SideArray& array : source->side_arrays)
      if (is_wanted(array.name))
        if (std::vector<std::string> values = array.read(count); !values.empty())
          std::ranges::move(values,
                            columns.try_emplace(array.name, total).first->second.begin() + first);
    first += count;
  }
  return columns;
}

/// Returns the name of the array that gave the groups, if one did.
std::string group_by_array(const Sources& sources, const DatasetOptions& options,
                           Dataset::Impl& data) {
  const std::string asked = without_split(data.asked_grouping.column);
  const auto columns = read_side_arrays(sources, data, [&](const std::string& name) {
    return (!asked.empty() && name == asked) || (options.group.empty() && is_group_array(name));
  });
  std::string name = columns.contains(asked) ? asked : find_group_column(columns).value_or("");
  if (name.empty()) return name;
  auto value = columns.at(name).begin();
  for (LabelledImages& split : data.splits)
    for (int i = 0; i < split.images.count(); ++i) split.details.groups.add(*value++);
  data.grouped_by_array = true;
  return name;
}

/// False if each group is exactly one class. Also false if no group has two samples, unless the
/// data is read for a model with groups, which may have been trained on these same groups.
bool groups_are_useful(const Dataset::Impl& data) {
  std::map<std::string, int> class_of_group;
  std::set<int> classes;
  bool repeats = false, spells_classes = true;
  for (const LabelledImages& split : data.splits)
    for (std::size_t i = 0; i < split.details.groups.of_image.size(); ++i) {
      const std::string name = split.details.groups.name_of(i);
      if (name.empty()) continue;
      const int label = split.labels.empty() ? -1 : split.labels[i];
      const auto [entry, is_new] = class_of_group.emplace(key_of_group(name), label);
      repeats = repeats || !is_new;
      spells_classes = spells_classes && entry->second == label;
      classes.insert(label);
    }
  return (repeats || !data.asked_grouping.empty()) &&
         !(spells_classes && classes.size() > 1 && classes.size() == class_of_group.size());
}

}  // namespace

Grouping asked_grouping(const DatasetOptions& options) {
  if (!options.group.empty() && !options.group_pattern.empty())
    fail(ErrorKind::option, "{} and {} both name the groups; leave one out", option("group"),
         option("group_pattern"));
  return names_groups(options) ? Grouping{options.group, options.group_pattern}
                               : options.spec.grouping;
}

bool has_groups_as_asked(const Dataset::Impl& data, const DatasetOptions& options) {
  const Grouping asked = asked_grouping(options);
  return asked.empty() || asked == data.asked_grouping || asked == data.grouping;
}

void assign_groups(const Sources& sources, const DatasetOptions& options, Dataset::Impl& data) {
  const Grouping asked = data.asked_grouping = asked_grouping(options);
  if (asked.column == no_groups) return void(data.grouping = asked);
  if (!asked.pattern.empty() && (names_groups(options) || !data.first_split().names.empty())) {
    group_by_pattern(asked.pattern, names_groups(options), data);
    data.grouping = asked;
  } else {
    data.grouping = {group_by_column(sources, data)};
    if (data.grouping.empty()) data.grouping = {group_by_array(sources, options, data)};
  }
  if (!options.group.empty() && data.grouping.empty())
    fail(ErrorKind::option,
         "{} has no column or array '{}' with a value for each sample; give the path of a table "
         "that has it, or take the groups from the files' names with {}",
         data.name, printable(options.group), option("group_pattern"));
  if (names_groups(options) || groups_are_useful(data)) return;
  data.grouping = {};
  for (LabelledImages& split : data.splits)
    split.details.unused_groups = std::exchange(split.details.groups, {});
}

void assign_subgroups(const Sources& sources, const DatasetOptions& options, Dataset::Impl& data) {
  if (options.by.empty()) return;
  data.by = options.by;
  const auto arrays = read_side_arrays(
      sources, data, [&](const std::string& name) { return name == without_split(options.by); });
  std::string columns;
  bool is_found = false;
  for (std::size_t sample = 0; const Split split : all_splits) {
    const std::optional<Source>& source = sources.splits.at(static_cast<std::size_t>(split));
    if (!source) continue;
    Labels& values = data[split].details.subgroups;
    if (!source->subgroup_by_file.empty())
      add_for_each_file(source->subgroup_by_file, data[split].names, values);
    for (int i = 0; i < data[split].images.count() && !arrays.empty(); ++i)
      values.add(arrays.begin()->second[sample++]);
    is_found = is_found || !values.of_image.empty();
    if (!source->columns.empty()) columns = source->columns;
  }
  if (is_found) return;
  if (!columns.empty())
    fail(ErrorKind::option, "{} has no column '{}'; set {} to one of {}", data.name,
         printable(options.by), option("by"), columns);
  fail(
      ErrorKind::option,
      "{} has no column or array '{}' for {}; give a table that lists the samples with that column",
      data.name, printable(options.by), option("by"));
}

std::string key_of_group(const std::string& name) {
  // As a double, a long number would lose its last digits.
  const auto number = parse_number<std::uint64_t>(name);
  return number ? std::to_string(*number) : key_of_category(name);
}

std::string describe_groups(const Dataset::Impl& data) {
  if (!has_groups(data)) return {};
  return data.grouping.pattern.empty()
             ? fmt::format("groups from the {} '{}'", data.grouped_by_array ? "array" : "column",
                           printable(data.grouping.column))
             : "groups from the files' names";
}

}  // namespace convlet
