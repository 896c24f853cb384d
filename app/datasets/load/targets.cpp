#include "app/datasets/load/targets.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "app/formats/csv.h"
#include "data/classes.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

using Cells = std::vector<std::string>;

/// Past this, the rows of 0 and 1 take more memory than the images.
constexpr std::size_t max_tags = 10'000;

Cells divided(std::string_view text, std::string_view separators) {
  Cells cells;
  for (std::size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = text.find_first_of(separators, start);
    cells.emplace_back(text.substr(start, end - start));
  }
  return cells;
}

Cells cells_in(const std::string& label) { return divided(label, {&Labels::between, 1}); }

bool has_several_cells(const Labels& labels) {
  return std::ranges::any_of(labels.names, [](const std::string& name) {
    return name != Labels::no_tags && name.find(Labels::between) != std::string::npos;
  });
}

bool is_listed(const std::string& cell) { return cell.starts_with('[') && cell.ends_with(']'); }

/// Blanks divide tags only if nothing else does, as a tag may have several words.
const char* tag_separators(const Labels& labels) {
  const auto any_has = [&](const char* characters) {
    return std::ranges::any_of(labels.names, [&](const std::string& name) {
      return name.find_first_of(characters) != std::string::npos;
    });
  };
  return any_has("|;") ? "|;" : any_has(",") ? "," : " ";
}

/// Of "a b", "a|b" or "['a', 'b']".
Cells tags_in(const std::string& cell, const char* separators) {
  if (cell == Labels::no_tags) return {};
  Cells tags;
  for (const std::string& part :
       divided(is_listed(cell) ? cell.substr(1, cell.size() - 2) : cell, separators)) {
    std::string_view tag = trimmed(part);
    if (tag.size() > 1 && (tag[0] == '\'' || tag[0] == '"') && tag.back() == tag[0])
      tag = tag.substr(1, tag.size() - 2);
    if (!tag.empty()) tags.emplace_back(tag);
  }
  return tags;
}

/// Names of classes have blanks and commas too, so those need the header to agree.
bool are_tags(const Source& source, const Labels& labels) {
  const char* separators = tag_separators(labels);
  std::map<std::string, int> uses;
  int combinations = 0;
  for (const std::string& name : labels.names) {
    int tags = 0;
    for (const std::string& tag : tags_in(name, separators)) ++uses[tag], ++tags;
    combinations += tags > 1 ? 1 : 0;
  }
  if (combinations > 0 && !source.target_columns.empty() &&
      is_named_for_tags(source.target_columns[0]))
    return true;
  return combinations > 2 &&
         (separators[0] == '|' || std::ranges::all_of(labels.names, is_listed)) &&
         2 * std::ranges::count_if(uses, [](const auto& tag) { return tag.second > 1; }) >
             std::ssize(uses);
}

[[noreturn]] void fail_in_doubt(const Source& source, const std::string& cause, const char* one,
                                const char* other) {
  fail(ErrorKind::option, "{}: {}; say what they are, with {} or {}", source.name, cause,
       option("objective", one), option("objective", other));
}

ObjectiveKind objective_of_rows(const Source& source, const Labels& labels) {
  bool are_marks = true, are_shares = true;
  std::vector<int> marks;
  for (const std::string& name : labels.names) {
    double sum = 0;
    marks.push_back(0);
    for (const std::string& cell : cells_in(name)) {
      const double number = number_in(cell).value_or(-1);
      are_marks = are_marks && truth_in(cell);
      are_shares = are_shares && number >= 0;
      marks.back() += truth_in(cell) == true ? 1 : 0;
      sum += number;
    }
    are_shares = are_shares && std::abs(sum - 1) < 1e-3;
  }
  if (!are_marks && are_shares)
    fail(ErrorKind::option,
         "{}: the labels add up to 1 in each row but are not one-hot; give each sample one class, "
         "or predict the shares with {}",
         source.name, option("objective", "regression"));
  if (!are_marks) return ObjectiveKind::regression;
  // One row with two marks may be a slip.
  const auto several = std::ranges::count_if(labels.of_image, [&](int i) { return marks[i] > 1; });
  return several > 1 ? ObjectiveKind::multi_label : ObjectiveKind::classification;
}

ObjectiveKind objective_of_numbers(const Source& source, const Labels& labels,
                                   const std::vector<double>& numbers, const Collector& collector) {
  const std::size_t values = labels.names.size();
  const bool mostly_differ = values >= 5 && 2 * values > labels.of_image.size();
  const bool is_chosen = !collector.options().target.empty() || !collector.table.inputs.empty();
  const auto fraction = std::ranges::find_if(numbers, [](double x) { return x != std::floor(x); });
  if (fraction != numbers.end()) {
    if (is_chosen || mostly_differ || values > (source.typed_labels ? 20 : 4))
      return ObjectiveKind::regression;
    if (source.typed_labels) return ObjectiveKind::classification;
    fail_in_doubt(source,
                  fmt::format("labels such as {} are not whole numbers, but have only {} values",
                              *fraction, values),
                  "regression", "classification");
  }
  // Classes are numbered without gaps, and prices are not.
  const auto [low, high] = std::ranges::minmax(numbers);
  if (is_chosen && (mostly_differ || values > 50) && high - low > 1.3 * values) {
    collector.warn(fmt::format(
        "the {} different whole numbers in {}, from {} to {}, are taken for a quantity; {} takes "
        "them for classes",
        values, source.name, low, high, option("objective", "classification")));
    return ObjectiveKind::regression;
  }
  const std::string header =
      source.target_columns.empty() ? "" : lower_case(source.target_columns[0]);
  const bool may_be_quantity =
      is_chosen || low < -1 || (values > 20 && low > 1) ||
      is_one_of(header, {"age", "angle", "count", "price", "score", "weight", "year"});
  if (!mostly_differ && values > 10 && may_be_quantity)
    collector.warn(
        fmt::format("the {} different whole numbers in {} are taken for classes; if they are a "
                    "quantity, add {}",
                    values, source.name, option("objective", "regression")));
  return ObjectiveKind::classification;
}

ObjectiveKind inferred_objective(const Source& source, const Labels& labels,
                                 const Collector& collector) {
  if (has_several_cells(labels)) return objective_of_rows(source, labels);
  const bool are_folders = !source.typed_labels && !source.stored_labels;
  if (are_folders || !collector.options().class_names.empty()) return ObjectiveKind::classification;
  if (are_tags(source, labels)) return ObjectiveKind::multi_label;
  std::vector<double> numbers;
  for (const std::string& name : labels.names)
    if (const auto number = number_in(name); number && std::isfinite(*number))
      numbers.push_back(*number);
  // A word among many measurements is a slip, which target_values names.
  const std::size_t words = labels.names.size() - numbers.size();
  if (10 * words > numbers.size()) return ObjectiveKind::classification;
  return objective_of_numbers(source, labels, numbers, collector);
}

/// "houses.csv: row 17", of the first sample with that label.
std::string place_of(const Source& source, const Labels& labels, std::size_t label) {
  const auto first = std::ranges::find(labels.of_image, static_cast<std::int32_t>(label));
  return fmt::format("{}: row {} of the data", source.name, first - labels.of_image.begin() + 1);
}

/// One column of 0 and 1 is a single label, and not the tags 0 and 1.
bool lists_tags(const Labels& labels, ObjectiveKind objective) {
  return objective == ObjectiveKind::multi_label && !has_several_cells(labels) &&
         !std::ranges::all_of(labels.names,
                              [](const std::string& name) { return truth_in(name).has_value(); });
}

std::vector<std::vector<float>> rows_of_tags(const Source& source, const Labels& labels,
                                             const Cells& names, const Collector& collector) {
  std::map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < names.size(); ++i) places.emplace(without_case(names[i]), i);
  std::vector rows(labels.names.size(), std::vector<float>(names.size()));
  std::set<std::string> unknown;
  const char* separators = tag_separators(labels);
  for (std::size_t i = 0; i < rows.size(); ++i)
    for (const std::string& tag : places.contains(without_case(labels.names[i]))
                                      ? Cells{labels.names[i]}
                                      : tags_in(labels.names[i], separators)) {
      if (const auto found = places.find(without_case(tag)); found != places.end())
        rows[i][found->second] = 1;
      else
        unknown.insert(tag);
    }
  if (!unknown.empty())
    collector.warn(
        fmt::format("{} tags in {}, such as '{}', are not among the labels to learn, "
                    "and are left out",
                    unknown.size(), source.name, printable(*unknown.begin())));
  return rows;
}

std::vector<std::vector<float>> rows_of_cells(const Source& source, const Labels& labels,
                                              const Cells& names, ObjectiveKind objective) {
  // Another table may have the same columns in another order.
  const Cells& columns = source.target_columns;
  const bool by_name = std::ranges::is_permutation(columns, names);
  std::vector<std::vector<float>> rows(labels.names.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Cells cells = cells_in(labels.names[i]);
    if (cells.size() != names.size())
      fail("{} has {} values to predict, not {}; give every split the same, and a name for each",
           place_of(source, labels, i), cells.size(), names.size());
    for (std::size_t c = 0; c < names.size(); ++c) {
      const std::string& cell =
          cells[by_name ? std::ranges::find(columns, names[c]) - columns.begin() : c];
      double value = NAN;
      if (objective == ObjectiveKind::regression)
        value = number_in(cell).value_or(NAN);
      else if (const auto applies = truth_in(cell))
        value = *applies ? 1 : 0;
      if (!is_usable_pixel(value))
        fail("{} has '{}' for '{}', where {} needs {}; correct it, or choose another {}",
             place_of(source, labels, i), printable(cell), printable(names[c]),
             to_string(objective), objective == ObjectiveKind::regression ? "a number" : "0 or 1",
             option("objective"));
      rows[i].push_back(static_cast<float>(value));
    }
  }
  return rows;
}

}  // namespace

std::string to_string(ObjectiveKind objective) {
  return std::array{"classification", "multi-label", "regression"}.at(
      static_cast<std::size_t>(objective));
}

bool is_named_for_tags(const std::string& header) {
  const std::string name = lower_case(header);
  return name.ends_with("tags") ||
         is_one_of(name, {"genres", "keywords", "topics", "attributes", "attribute_ids"});
}

ObjectiveKind settle_objective(const Source& source, const Labels& labels, Collector& collector) {
  if (!collector.objective) collector.objective = inferred_objective(source, labels, collector);
  return *collector.objective;
}

void from_one_hot(const Source& source, Labels& labels) {
  if (std::ranges::count(labels.names, Labels::no_tags) > 0)
    fail("{} has an empty label; give each sample a class, or add {}", source.name,
         option("objective", "multi-label"));
  if (!has_several_cells(labels)) return;
  Cells classes;
  for (const std::string& name : labels.names) {
    const Cells cells = cells_in(name);
    const auto count = [&](bool mark) { return std::ranges::count(cells, mark, truth_in); };
    if (count(true) != 1 || count(false) + 1 != std::ssize(cells))
      fail("{} is not one-hot; give each sample one class, or add {}",
           place_of(source, labels, classes.size()), option("objective", "multi-label"));
    const auto place = std::ranges::find(cells, true, truth_in) - cells.begin();
    classes.push_back(source.target_columns.empty() ? std::to_string(place)
                                                    : source.target_columns[place]);
  }
  for (const std::int32_t label : std::exchange(labels, {}).of_image) labels.add(classes[label]);
}

std::vector<std::string> target_names(const Source& source, const Labels& labels,
                                      ObjectiveKind objective) {
  if (!lists_tags(labels, objective))
    return source.target_columns.empty() ? numbered_targets(cells_in(labels.names[0]).size())
                                         : source.target_columns;
  std::map<std::string, std::string> spelling;
  const char* separators = tag_separators(labels);
  for (const std::string& name : labels.names)
    for (const std::string& tag :
         source.typed_labels || source.stored_labels ? tags_in(name, separators) : Cells{name})
      spelling.emplace(without_case(tag), tag);
  if (spelling.empty() || spelling.size() > max_tags)
    fail("{} has {} different tags, and there must be 1 to {}; choose their column with {}",
         source.name, spelling.size(), max_tags, option("target"));
  Cells tags;
  for (const auto& [key, tag] : spelling) tags.push_back(tag);
  return Classes::sorted(std::move(tags)).names;
}

std::vector<float> target_values(const Source& source, const Labels& labels, const Cells& names,
                                 const Collector& collector) {
  const ObjectiveKind objective = collector.objective.value_or(ObjectiveKind::regression);
  const bool are_tags =
      lists_tags(labels, objective) ||
      (objective == ObjectiveKind::multi_label && names.size() > 1 && !has_several_cells(labels));
  const auto rows = are_tags ? rows_of_tags(source, labels, names, collector)
                             : rows_of_cells(source, labels, names, objective);
  std::vector<float> values;
  values.reserve(labels.of_image.size() * names.size());
  for (const std::int32_t label : labels.of_image)
    values.insert(values.end(), rows[label].begin(), rows[label].end());
  return values;
}

}  // namespace convlet
