// Detects from the training labels whether they are classes, several labels or numbers.
#include <algorithm>
#include <cmath>
#include <map>

#include "app/datasets/layouts/table.h"
#include "app/datasets/load/targets.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// Class names may contain spaces and commas too, so those separate tags only if the header
/// suggests tags.
bool are_tags(const Source& source) {
  const Labels& labels = source.labels;
  const char* separators = tag_separators(labels);
  std::map<std::string, int> uses;
  int combinations = 0;
  for (const std::string& name : labels.names) {
    int tags = 0;
    for (const std::string& tag : tags_in(name, separators)) ++uses[tag], ++tags;
    combinations += tags > 1 ? 1 : 0;
  }
  const std::vector<std::string> columns = source.target_columns();
  if (combinations > 0 && !columns.empty() && is_named_for_tags(columns[0])) return true;
  const auto is_list = [](const std::string& name) { return name.starts_with('['); };
  return combinations > 2 && (separators[0] == '|' || std::ranges::all_of(labels.names, is_list)) &&
         2 * std::ranges::count_if(uses, [](const auto& tag) { return tag.second > 1; }) >
             std::ssize(uses);
}

[[noreturn]] void fail_ambiguous(const Source& source, const std::string& cause) {
  fail(ErrorKind::option, "{}: {}; say what they are, with {} or {}", source.name, cause,
       option("objective", "regression"), option("objective", "classification"));
}

ObjectiveKind objective_of_rows(const Source& source) {
  bool are_binary = true, sum_to_one = true;
  std::size_t with_several_ones = 0;
  for (std::size_t i = 0; i < source.labels.count(); ++i) {
    double sum = 0;
    const std::span row = source.labels.numbers_of(i);
    for (const double number : row) {
      are_binary = are_binary && as_boolean(number);
      sum_to_one = sum_to_one && number >= 0;
      sum += number;
    }
    sum_to_one = sum_to_one && std::abs(sum - 1) < 1e-3;
    with_several_ones += std::ranges::count(row, 1) > 1 ? 1 : 0;
  }
  if (!are_binary && sum_to_one)
    fail(ErrorKind::option,
         "{}: the labels add up to 1 in each row but are not one-hot; give each sample one class, "
         "or predict the shares with {}",
         source.name, option("objective", "regression"));
  if (!are_binary) return ObjectiveKind::regression;
  // A single row with several 1s may be a typo.
  return with_several_ones > 1 ? ObjectiveKind::multi_label : ObjectiveKind::classification;
}

using Counts = std::map<double, std::size_t>;

ObjectiveKind objective_of_whole_numbers(const Source& source, const Counts& counts, bool is_named,
                                         const Collector& collector) {
  const std::size_t values = counts.size();
  const double low = counts.begin()->first, high = counts.rbegin()->first;
  const bool mostly_differ = values >= 5 && 2 * values > source.labels.count();
  // Classes are numbered without gaps, and prices are not.
  const bool has_gaps = high - low > 1.3 * values;
  if ((is_named || source.has_flat_rows) && has_gaps && (mostly_differ || values > 50)) {
    collector.warn(fmt::format(
        "the {} different whole numbers in {}, from {} to {}, are taken for a quantity; {} takes "
        "them for classes",
        values, source.name, low, high, option("objective", "classification")));
    return ObjectiveKind::regression;
  }
  const std::vector<std::string> columns = source.target_columns();
  const std::string key = columns.empty() ? "y" : key_of_header(columns[0]);
  const bool is_neutral = is_one_of(key, {"y", "target"}) || parse_number<int>(key);
  if (values <= 10 || (!is_neutral && std::ranges::count(label_column_names, key) > 0))
    return ObjectiveKind::classification;

  std::size_t rarest = SIZE_MAX, commonest = 0;
  for (const auto& [value, count] : counts)
    rarest = std::min(rarest, count), commonest = std::max(commonest, count);
  const bool has_thin_tail = rarest < 5 && 20 * rarest < commonest;
  if ((is_named && !is_neutral) || low < -1 || (values > 20 && low > 1 && !mostly_differ) ||
      (source.has_flat_rows && (has_gaps || has_thin_tail || low > 1)) ||
      is_one_of(key, {"age", "angle", "count", "price", "score", "weight", "year"}))
    fail_ambiguous(source, fmt::format("its {} different whole numbers, from {} to {}, may be a "
                                       "quantity or classes",
                                       values, low, high));
  return ObjectiveKind::classification;
}

ObjectiveKind objective_of_numbers(const Source& source, const Collector& collector) {
  Counts counts;
  for (const double number : source.labels.numbers)
    if (!std::isnan(number)) ++counts[number];
  if (counts.empty()) return ObjectiveKind::classification;
  const bool is_named = !collector.options().target.empty();
  const auto fraction = std::ranges::find_if(
      counts, [](const auto& entry) { return entry.first != std::floor(entry.first); });
  if (fraction == counts.end())
    return objective_of_whole_numbers(source, counts, is_named, collector);

  const std::size_t values = counts.size();
  if (is_named || (source.from_table && source.has_flat_rows) ||
      (values >= 5 && 2 * values > source.labels.count()) || values > (source.from_table ? 20 : 4))
    return ObjectiveKind::regression;
  if (source.from_table) return ObjectiveKind::classification;
  fail_ambiguous(source,
                 fmt::format("labels such as {:g} are not whole numbers, but have only {} values",
                             fraction->first, values));
}

}  // namespace

ObjectiveKind detect_objective(const Source& source, const Collector& collector) {
  if (source.labels.width > 1) return objective_of_rows(source);
  const bool are_folders = !source.from_table && !source.from_array;
  if (are_folders || !collector.options().class_names.empty()) return ObjectiveKind::classification;
  if (source.labels.width == 1) return objective_of_numbers(source, collector);
  return are_tags(source) ? ObjectiveKind::multi_label : ObjectiveKind::classification;
}

std::optional<ObjectiveKind> detect_objective(const MemoryData& data) {
  bool has_labels = false, has_targets = false, are_binary = true;
  for (const Samples* samples : {&data.train, &data.validation, &data.test}) {
    has_labels = has_labels || !samples->labels.empty();
    if (samples->targets.empty()) continue;
    has_targets = true;
    are_binary = are_binary && samples->targets.size() > samples->images.count &&
                 std::ranges::all_of(samples->targets, [](float x) { return x == 0 || x == 1; });
  }
  if (has_labels && has_targets)
    fail("the data in memory has both classes and targets; give one or the other");
  if (has_labels) return ObjectiveKind::classification;
  if (data.objective || !has_targets) return data.objective;
  return are_binary ? ObjectiveKind::multi_label : ObjectiveKind::regression;
}

}  // namespace convlet
