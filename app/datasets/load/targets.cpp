#include "app/datasets/load/targets.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "app/formats/csv.h"
#include "app/samples/classes.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

using Names = std::vector<std::string>;

/// With more tags, the multi-hot rows would take more memory than the images.
constexpr std::size_t max_tags = 10'000;

Names divided(std::string_view text, std::string_view separators) {
  Names parts;
  for (std::size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = text.find_first_of(separators, start);
    parts.emplace_back(text.substr(start, end - start));
  }
  return parts;
}

bool is_listed(const std::string& cell) { return cell.starts_with('[') && cell.ends_with(']'); }

std::string place_of(const Source& source, std::size_t sample) {
  return fmt::format("{}: row {} of the data", source.name, sample + 1);
}

/// False for a column of 0 and 1, which is one binary label and not the tags "0" and "1".
bool lists_tags(const Labels& labels) {
  return !std::ranges::all_of(labels.names,
                              [](const std::string& name) { return boolean_in(name).has_value(); });
}

std::vector<float> values_of_tags(const Source& source, const Names& names, const Warn& warn) {
  const Labels& labels = source.labels;
  std::map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < names.size(); ++i) places.emplace(without_case(names[i]), i);
  std::vector<std::vector<std::size_t>> places_by_label(labels.names.size());
  std::set<std::string> unknown;
  const char* separators = tag_separators(labels);
  for (std::size_t i = 0; i < labels.names.size(); ++i)
    for (const std::string& tag : places.contains(without_case(labels.names[i]))
                                      ? Names{labels.names[i]}
                                      : tags_in(labels.names[i], separators)) {
      if (const auto found = places.find(without_case(tag)); found != places.end())
        places_by_label[i].push_back(found->second);
      else
        unknown.insert(tag);
    }
  if (!unknown.empty())
    warn(fmt::format(
        "{} tags in {}, such as '{}', are not among the labels to learn, and are left out",
        unknown.size(), source.name, printable(*unknown.begin())));
  std::vector<float> values(labels.count() * names.size());
  for (std::size_t i = 0; i < labels.count(); ++i)
    for (const std::size_t place : places_by_label[labels.of_image[i]])
      values[i * names.size() + place] = 1;
  return values;
}

/// NaN if the value is invalid for the task. A text label, such as a folder's name, is parsed.
double value_of(const Labels& labels, std::size_t sample, std::size_t column,
                ObjectiveKind objective) {
  if (objective == ObjectiveKind::regression)
    return labels.width > 0 ? labels.numbers_of(sample)[column]
                            : number_in(labels.name_of(sample)).value_or(NAN);
  const std::optional<bool> applies = labels.width > 0
                                          ? as_boolean(labels.numbers_of(sample)[column])
                                          : boolean_in(labels.name_of(sample));
  return !applies ? NAN : *applies ? 1 : 0;
}

std::string class_of_row(const Source& source, const Names& columns, std::size_t sample) {
  const std::span row = source.labels.numbers_of(sample);
  if (row.size() == 1) {
    if (row[0] == std::floor(row[0]) && std::abs(row[0]) < 0x1p53)
      return std::to_string(static_cast<std::int64_t>(row[0]));
    const auto as_float = static_cast<float>(row[0]);
    return as_float == row[0] ? fmt::format("{}", as_float) : fmt::format("{}", row[0]);
  }
  const auto count = [&](bool mark) { return std::ranges::count(row, mark, as_boolean); };
  if (count(true) != 1 || count(false) + 1 != std::ssize(row))
    fail("{} is not one-hot; give each sample one class, or add {}", place_of(source, sample),
         option("objective", "multi-label"));
  const auto place = std::ranges::find(row, true, as_boolean) - row.begin();
  return columns.empty() ? std::to_string(place) : columns[place];
}

/// Names each numeric label: by its number, or by the column that is 1 in its one-hot row.
void name_classes(Source& source) {
  Labels& labels = source.labels;
  if (std::ranges::count(labels.names, Labels::no_tags) > 0)
    fail("{} has an empty label; give each sample a class, or add {}", source.name,
         option("objective", "multi-label"));
  const Names columns = source.target_columns();
  for (std::size_t i = labels.of_image.size(); i < labels.count(); ++i)
    labels.add(class_of_row(source, columns, i));
  // EMNIST's letters are 1 to 26.
  if (source.emnist &&
      contains(lower_case(std::filesystem::path(source.name).filename().string()), "letters"))
    for (std::string& name : labels.names)
      if (const int place = parse_number<int>(name).value_or(0); place >= 1 && place <= 26)
        name.assign(1, static_cast<char>('a' + place - 1));
}

/// The names of the target columns, or the tags, or else numbered names.
Names target_names(const Source& source, ObjectiveKind objective) {
  const Labels& labels = source.labels;
  if (objective == ObjectiveKind::regression || !lists_tags(labels))
    return source.target_columns().empty()
               ? numbered_targets(std::max<std::size_t>(labels.width, 1))
               : source.target_columns();
  std::map<std::string, std::string> spelling;
  const char* separators = tag_separators(labels);
  for (const std::string& name : labels.names)
    for (const std::string& tag :
         source.from_table || source.from_array ? tags_in(name, separators) : Names{name})
      spelling.emplace(without_case(tag), tag);
  if (spelling.empty() || spelling.size() > max_tags)
    fail("{} has {} different tags, and there must be 1 to {}; choose their column with {}",
         source.name, spelling.size(), max_tags, option("target"));
  Names tags;
  for (const auto& [key, tag] : spelling) tags.push_back(tag);
  return TargetNames::sorted(std::move(tags)).names;
}

/// One row per sample, with a value for each of `names`.
std::vector<float> target_values(const Source& source, const Names& names, ObjectiveKind objective,
                                 const Warn& warn) {
  const Labels& labels = source.labels;
  if (objective == ObjectiveKind::multi_label && !labels.names.empty() &&
      (names.size() > 1 || lists_tags(labels)))
    return values_of_tags(source, names, warn);
  if (const std::size_t width = std::max<std::size_t>(labels.width, 1); width != names.size())
    fail("{} has {} values to predict, not {}; give every split the same, and a name for each",
         source.name, width, names.size());
  // Another table may have the same columns in another order.
  const Names columns = source.target_columns();
  std::vector<std::size_t> places(names.size());
  std::iota(places.begin(), places.end(), 0);
  if (std::ranges::is_permutation(columns, names) && columns != names)
    for (std::size_t& place : places)
      place = std::ranges::find(columns, names[place]) - columns.begin();

  std::vector<float> values;
  values.reserve(labels.count() * names.size());
  for (std::size_t i = 0; i < labels.count(); ++i)
    for (std::size_t c = 0; c < names.size(); ++c) {
      const double value = value_of(labels, i, places[c], objective);
      if (!is_usable_number(value))
        fail("{} has '{}' for '{}', where {} needs {}; correct it, or choose another {}",
             place_of(source, i),
             labels.names.empty() ? fmt::format("{}", labels.numbers_of(i)[places[c]])
                                  : printable(labels.name_of(i)),
             printable(names[c]), to_string(objective),
             objective == ObjectiveKind::regression ? "a number" : "0 or 1", option("objective"));
      values.push_back(static_cast<float>(value));
    }
  return values;
}

}  // namespace

std::string to_string(ObjectiveKind objective) {
  return std::array{"classification", "multi-label", "regression", "segmentation"}.at(
      static_cast<std::size_t>(objective));
}

bool targets_are_classes(std::optional<ObjectiveKind> objective) {
  return !objective || objective == ObjectiveKind::classification;
}

bool targets_are_tags(std::optional<ObjectiveKind> objective) {
  return objective == ObjectiveKind::multi_label;
}

bool targets_are_numbers(std::optional<ObjectiveKind> objective) {
  return objective == ObjectiveKind::regression;
}

bool targets_are_masks(std::optional<ObjectiveKind> objective) {
  return objective == objective_of_masks();
}

ObjectiveKind objective_of_masks() { return ObjectiveKind::segmentation; }

bool is_named_for_tags(const std::string& header) {
  const std::string name = lower_case(header);
  return name.ends_with("tags") ||
         is_one_of(name, {"genres", "keywords", "topics", "attributes", "attribute_ids"});
}

const char* tag_separators(const Labels& labels) {
  const auto any_has = [&](const char* characters) {
    return std::ranges::any_of(labels.names, [&](const std::string& name) {
      return name.find_first_of(characters) != std::string::npos;
    });
  };
  return any_has("|;") ? "|;" : any_has(",") ? "," : " ";
}

Names tags_in(const std::string& cell, const char* separators) {
  Names tags;
  for (const std::string& part :
       divided(is_listed(cell) ? cell.substr(1, cell.size() - 2) : cell, separators)) {
    std::string_view tag = trimmed(part);
    if (tag.size() > 1 && (tag[0] == '\'' || tag[0] == '"') && tag.back() == tag[0])
      tag = tag.substr(1, tag.size() - 2);
    if (!tag.empty()) tags.emplace_back(tag);
  }
  return tags;
}

void add_targets(const Sources& sources, Source& source, Split split, const Collector& collector,
                 Dataset::Impl& data) {
  if (std::ranges::count(source.labels.of_image, Labels::none) > 0)
    fail("{} has an empty label; give each image a class", source.name);
  // A single column of class numbers may also serve as tags.
  if (targets_are_classes(data.objective) ||
      (targets_are_tags(data.objective) && source.labels.width == 1))
    name_classes(source);
  if (targets_are_classes(data.objective))
    return add_classes(sources, source, split, collector, data);

  Names& names = data.targets.names;
  if (names.empty()) names = collector.options().class_names;
  if (names.empty()) names = sources.class_names;
  if (names.empty()) names = target_names(source, data.objective);
  check_class_names(names, 1);
  data[split].values = target_values(source, names, data.objective, collector.warner());
}

}  // namespace convlet
