// Decides which classes the labels stand for, and warns of labels that look like mistakes.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "app/datasets/load/targets.h"
#include "app/formats/utf8.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// Warns if the labels look like measurements, ids or lists of tags, and not like classes.
void check_are_classes(const Source& source, const Collector& collector) {
  const Labels& labels = source.labels;
  const auto fraction = std::ranges::find_if(labels.names, [](const std::string& name) {
    const double number = number_in(name).value_or(0);
    return std::isfinite(number) && number != std::floor(number);
  });
  const std::size_t classes = labels.names.size();
  const bool many = classes >= 5 && 2 * classes > labels.of_image.size();
  if (collector.options().objective) return;
  const std::string fix = source.from_table ? fmt::format("choose the column of classes with {}",
                                                          option("label_column"))
                                            : "give each image a class that others share";
  if (fraction != labels.names.end())
    collector.warn(fmt::format(
        "labels such as {} in {} are fractions, and each is taken for a class; if they are "
        "measurements, add {}",
        printable(*fraction), source.name, option("objective", "regression")));
  else if (many)
    collector.warn(fmt::format(
        "{} has {} classes for only {} images; if those are ids, {}, and if they are a quantity, "
        "add {}",
        source.name, classes, labels.of_image.size(), fix, option("objective", "regression")));

  const std::set<std::string_view> names(labels.names.begin(), labels.names.end());
  for (const std::string_view name : names)
    if (const std::size_t gap = name.find_first_of(" ;|,");
        source.from_table && gap != std::string::npos && names.contains(name.substr(0, gap)) &&
        names.contains(trimmed(name.substr(gap + 1))))
      return collector.warn(
          fmt::format("'{}' in {} is taken for one class, though it names two; give each image one "
                      "label, or add {}",
                      printable(name), source.name, option("objective", "multi-label")));
}

/// Warns of labels that are probably not meant as classes, such as "n/a".
void check_labels(const Source& source, const Collector& collector) {
  const Labels& labels = source.labels;
  std::map<std::string, std::string> alike;
  for (const std::string& name : labels.names) {
    if (!is_utf8(name))
      fail("{} has the class '{}', which is not in UTF-8; {}", source.name, printable(name),
           source.from_table ? "save the file as CSV UTF-8" : "rename it");
    if (is_one_of(lower_case(name), {"na", "n/a", "#n/a", "nan", "null", "-1", "total"}) &&
        collector.options().class_names.empty())
      collector.warn(fmt::format(
          "'{}' in {} is taken for a class; if it stands for no label, remove those images", name,
          source.name));
    if (const auto [other, is_new] = alike.emplace(without_case(std::string(trimmed(name))), name);
        !is_new && !source.from_table)
      collector.warn(fmt::format("'{}' and '{}' in {} are two classes; merge them if they are one",
                                 printable(other->second), printable(name), source.name));
  }
}

/// A label that occurs once may be a typo: a word among numbers, or "cat." beside "cat".
void warn_of_typos(const Source& source, const Labels& labels, const std::vector<int>& uses,
                   const Collector& collector) {
  const auto is_word = [](const std::string& name) { return !parse_number<std::int64_t>(name); };
  const bool among_numbers = uses.size() > 2 && std::ranges::count_if(labels.names, is_word) == 1;
  const std::set<std::string_view> names(labels.names.begin(), labels.names.end());
  for (std::size_t i = 0; i < uses.size(); ++i) {
    const std::string& name = labels.names[i];
    const std::string bare = name.substr(0, name.find_last_not_of(".,;?!") + 1);
    if (uses[i] == 1 && !number_in(name) &&
        (among_numbers || (bare != name && names.contains(bare))))
      return collector.warn(
          fmt::format("'{}' in {} is taken for a class of one image; correct it if it is a typo",
                      printable(name), source.name));
  }
}

TargetNames classes_of(const Source& source, const Collector& collector) {
  const Labels& labels = source.labels;
  check_labels(source, collector);
  const std::vector<std::string>& given = collector.options().class_names;
  if (!given.empty()) return TargetNames::named(given, TargetNames::sorted(labels.names).names);
  check_are_classes(source, collector);
  if (!source.from_table) return TargetNames::sorted(labels.names);

  std::vector<int> uses(labels.names.size());
  for (const std::int32_t label : labels.of_image) ++uses[label];
  warn_of_typos(source, labels, uses, collector);
  std::map<std::string, int> spellings;  // how many of the spec's classes differ only in case
  for (const std::string& name : collector.spec.classes) ++spellings[without_case(name)];
  std::map<std::string, std::size_t> commonest;
  for (std::size_t i = 0; i < uses.size(); ++i) {
    const std::string key = without_case(labels.names[i]);
    const auto [entry, is_new] =
        commonest.try_emplace(spellings[key] > 1 ? labels.names[i] : key, i);
    if (is_new) continue;
    collector.warn(fmt::format(
        "'{}' and '{}' in {} are taken for one class; list both with {} to keep them apart",
        printable(labels.names[entry->second]), printable(labels.names[i]), source.name,
        option("class_names")));
    if (uses[i] > uses[entry->second]) entry->second = i;
  }
  std::vector<std::string> names;
  names.reserve(commonest.size());
  for (const auto& [key, index] : commonest) names.push_back(labels.names[index]);
  return TargetNames::sorted(std::move(names));
}

/// Replaces numeric labels by the `stored` names that they index, unless the user renamed all
/// classes.
void name_numbers(Labels& labels, const std::vector<std::string>& stored,
                  const TargetNames& classes) {
  std::set<std::string> known;
  for (const std::string& name : classes.names) known.insert(without_case(name));
  const auto is_known = [&](const std::string& name) { return known.contains(without_case(name)); };
  if (std::ranges::none_of(stored, is_known)) return;
  for (std::string& name : labels.names)
    if (const auto place = parse_number<std::size_t>(name); place && *place < stored.size())
      name = stored[*place];
}

}  // namespace

void add_classes(const Sources& sources, Source& source, Split split, const Collector& collector,
                 Dataset::Impl& data) {
  Labels& labels = source.labels;
  const std::vector<std::string>& given = collector.options().class_names;
  const std::vector<std::string>& stored = sources.class_names;
  if (data.targets.names.empty())
    data.targets = stored.empty() || (!given.empty() && given != stored)
                       ? classes_of(source, collector)
                       : TargetNames{stored, {}, sources.user_named_classes};
  name_numbers(labels, stored, data.targets);
  const std::vector<int> indices =
      data.targets.match(labels.names, fmt::format("the {} split of {}", name_of(split), data.name),
                         given.empty() ? fmt::format("the training {}", data.samples_are())
                                       : option("class_names").text());
  for (std::int32_t& label : labels.of_image) label = indices[label];
  data[split].labels = std::move(labels.of_image);
}

}  // namespace convlet
