// Arrays and tables in the caller's memory. They are passed to the same readers as files.
#include <algorithm>

#include "app/datasets/layouts/arrays.h"
#include "app/datasets/load/groups.h"
#include "app/datasets/load/load.h"
#include "app/datasets/load/targets.h"
#include "data/image_view.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

/// Limits unnamed classes, so that one huge label cannot exhaust the memory.
constexpr int max_numbered_classes = 1'000'000;

struct HeldSplit {
  std::optional<ArrayView> x{}, y{};
  std::shared_ptr<const Frame> table{};
  std::vector<std::string> groups{};
};

struct HeldData {
  std::array<HeldSplit, 3> splits{};
  std::vector<std::string> class_names{};
  bool user_named_classes = false;
  std::optional<ObjectiveKind> objective{};
  std::vector<std::shared_ptr<const void>> owners{};
  std::vector<std::string> target_names{};

  ArrayView copy_of(ArrayView view) {
    const std::span bytes = array_in_memory("an array", view).memory;
    const auto copy = std::make_shared<const Pixels>(bytes.begin(), bytes.end());
    view.values = copy->data();
    owners.push_back(copy);
    return view;
  }
};

std::optional<ArrayView> targets_of(const Samples& samples, const char* split,
                                    std::size_t named_classes) {
  const auto count = static_cast<std::int64_t>(samples.images.count);
  const std::span<const int> labels = samples.labels;
  if (!labels.empty() && std::ssize(labels) != count)
    fail("the {} split has {} images but {} labels; give each image one", split, count,
         labels.size());
  const int classes = named_classes > 0 ? static_cast<int>(named_classes) : max_numbered_classes;
  if (const auto bad =
          std::ranges::find_if(labels, [&](int label) { return label < 0 || label >= classes; });
      bad != labels.end())
    fail("image {} of the {} split has the label {}; give labels from 0 to {}",
         bad - labels.begin(), split, *bad, classes - 1);
  if (!labels.empty()) return ArrayView{labels.data(), 'i', sizeof(int), {count}};

  const auto targets = std::ssize(samples.targets);
  if (targets == 0) return std::nullopt;
  if (count == 0 || targets % count != 0)
    fail("the {} split has {} images but {} targets; give each image a row of the same length",
         split, count, targets);
  return ArrayView{samples.targets.data(), 'f', sizeof(float), {count, targets / count}};
}

HeldData hold(const MemoryData& data) {
  HeldData held{{},
                data.class_names,
                !data.class_names.empty(),
                detect_objective(data),
                {data.keep_alive},
                data.target_names};
  for (std::size_t i = 0; const Samples* samples : {&data.train, &data.validation, &data.test}) {
    const char* name = name_of(all_splits.at(i));
    HeldSplit& split = held.splits.at(i++);
    split = {
        samples->x, samples->y, samples->table, {samples->groups.begin(), samples->groups.end()}};
    if (!split.y) split.y = targets_of(*samples, name, data.class_names.size());
    if (!split.x && samples->images.count > 0) split.x = array_of(samples->images);
    if (split.x && !split.x->shape.empty() && split.x->shape[0] == 0) split.x.reset();
    if (split.x && !data.keep_alive) split.x = held.copy_of(*split.x);
    if (split.y) split.y = held.copy_of(*split.y);
    for (const int label : samples->labels)
      while (std::ssize(held.class_names) <= label && data.class_names.empty() &&
             label < max_numbered_classes)
        held.class_names.push_back(std::to_string(held.class_names.size()));
  }
  return held;
}

Source source_of_arrays(const HeldSplit& held, Split split,
                        const std::vector<std::string>& target_names) {
  const auto opener = [&](const char* role, const std::optional<ArrayView>& view) -> ArrayOpener {
    if (!view) return nullptr;
    return [name = fmt::format("{}_{} in memory", role, name_of(split)), view = *view] {
      return array_in_memory(name, view);
    };
  };
  Source source = array_source(fmt::format("the {} split in memory", name_of(split)),
                               opener("x", held.x), opener("y", held.y), "give labels with it");
  source.layout_name = "arrays";
  source.layout = "arrays in memory";
  for (const std::string& name : target_names)
    source.table.others.push_back({.name = name, .type = ColumnType::target});
  if (!held.groups.empty())
    source.side_arrays.push_back(
        {array_of_groups, [&held, split](std::size_t count) {
           if (held.groups.size() != count)
             fail("the {} split has {} samples but {} groups; give each sample one", name_of(split),
                  count, held.groups.size());
           return held.groups;
         }});
  return source;
}

Sources sources_in(const std::shared_ptr<const HeldData>& held, const DatasetOptions& options) {
  Sources sources{.keep_alive = held,
                  .class_names = held->class_names,
                  .user_named_classes = held->user_named_classes,
                  .objective = held->objective};
  for (const Split split : all_splits) {
    const HeldSplit& one = held->splits.at(static_cast<std::size_t>(split));
    if (one.x) sources[split] = source_of_arrays(one, split, held->target_names);
    if (!one.table) continue;
    // The training table may name splits of its own.
    Sources found = find_sources(one.table, options);
    for (const Split inner : all_splits)
      if (std::optional<Source>& source = found[inner])
        sources.add(split == Split::train ? inner : split, std::move(*source), one.table->name);
  }
  if (sources.empty()) fail("the data in memory has no images; give at least one split some");
  return sources;
}

}  // namespace

Dataset Dataset::from_memory(const MemoryData& data, const DatasetOptions& options) {
  if (!data.class_names.empty()) check_class_names(data.class_names, 1);
  const auto held = std::make_shared<const HeldData>(hold(data));
  DatasetOptions reading = options;
  if (reading.group.empty() && reading.group_pattern.empty() &&
      std::ranges::any_of(held->splits,
                          [](const HeldSplit& split) { return !split.groups.empty(); }))
    reading.group = array_of_groups;
  // An ImageView states its shape, so flat rows and a fourth channel need no detection.
  if (const ImageView& view = data.train.images;
      view.count > 0 && !reading.shape && (view.shape.channels == 4 || is_flat(view)))
    reading.shape = view.shape;
  return load(
      data.train.table ? data.train.table->name : "the data in memory",
      [held](const DatasetOptions& wanted) { return sources_in(held, wanted); }, reading);
}

}  // namespace convlet
