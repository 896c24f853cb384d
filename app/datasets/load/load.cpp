// From a path to a data set.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "app/datasets/load/collector.h"
#include "app/datasets/load/groups.h"
#include "app/datasets/load/survey.h"
#include "app/datasets/load/targets.h"
#include "app/formats/csv.h"
#include "app/formats/data_file.h"
#include "data/dataset_impl.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// Images that lie beside the class folders belong to no class.
void drop_loose_files(Source& source, const Collector& collector) {
  std::vector<std::int32_t>& labels = source.labels.of_image;
  const auto loose = std::ranges::count(labels, Labels::none);
  if (source.labels.names.empty() || loose == 0) return;
  // A folder's own files are listed first.
  for (const std::string& file : std::span(source.files).first(loose))
    source.skipped.push_back({file, "it is in no class folder"});
  collector.warn(fmt::format("{} images in {}, such as {}, are in no class folder and are left out",
                             loose, source.name, source.files[0]));
  source.files.erase(source.files.begin(), source.files.begin() + loose);
  std::erase(labels, Labels::none);
}

/// Measurements and ids are a column's likeliest contents after classes.
void check_are_classes(const Source& source, const Labels& labels, const Collector& collector) {
  const auto fraction = std::ranges::find_if(labels.names, [](const std::string& name) {
    const double number = number_in(name).value_or(0);
    return std::isfinite(number) && number != std::floor(number);
  });
  const std::size_t classes = labels.names.size();
  const bool many = classes >= 5 && 2 * classes > labels.of_image.size();
  if (collector.options().objective) return;
  const std::string fix = source.typed_labels ? fmt::format("choose the column of classes with {}",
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
        source.typed_labels && gap != std::string::npos && names.contains(name.substr(0, gap)) &&
        names.contains(trimmed(name.substr(gap + 1))))
      return collector.warn(
          fmt::format("'{}' in {} is taken for one class, though it names two; give each image one "
                      "label, or add {}",
                      printable(name), source.name, option("objective", "multi-label")));
}

/// What the user may not have meant to be a class.
void check_labels(const Source& source, const Labels& labels, const Collector& collector) {
  std::map<std::string, std::string> alike;
  for (const std::string& name : labels.names) {
    if (!is_utf8(name))
      fail("{} has the class '{}', which is not in UTF-8; {}", source.name, printable(name),
           source.typed_labels ? "save the file as CSV UTF-8" : "rename it");
    if (is_one_of(lower_case(name), {"na", "n/a", "#n/a", "nan", "null", "-1", "total"}))
      collector.warn(fmt::format(
          "'{}' in {} is taken for a class; if it stands for no label, remove those images", name,
          source.name));
    if (const auto [other, is_new] = alike.emplace(without_case(std::string(trimmed(name))), name);
        !is_new && !source.typed_labels)
      collector.warn(fmt::format("'{}' and '{}' in {} are two classes; merge them if they are one",
                                 printable(other->second), printable(name), source.name));
  }
}

/// A label that occurs once may be a slip: a word among numbers, or another label with a full stop.
void warn_of_strays(const Source& source, const Labels& labels, const std::vector<int>& uses,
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
          fmt::format("'{}' in {} is taken for a class of one image; correct it if it is a slip",
                      printable(name), source.name));
  }
}

Classes classes_of(const Source& source, const Labels& labels, const Collector& collector) {
  check_labels(source, labels, collector);
  const std::vector<std::string>& given = collector.options().class_names;
  if (!given.empty()) return Classes::named(given, Classes::sorted(labels.names).names);
  check_are_classes(source, labels, collector);
  if (!source.typed_labels) return Classes::sorted(labels.names);

  std::vector<int> uses(labels.names.size());
  for (const std::int32_t label : labels.of_image) ++uses[label];
  warn_of_strays(source, labels, uses, collector);
  std::map<std::string, std::size_t> commonest;
  for (std::size_t i = 0; i < uses.size(); ++i) {
    const auto [entry, is_new] = commonest.try_emplace(without_case(labels.names[i]), i);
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
  return Classes::sorted(std::move(names));
}

/// Replaces labels that are places in `stored` by those names, unless the classes were all renamed.
void name_numbers(Labels& labels, const std::vector<std::string>& stored, const Classes& classes) {
  std::set<std::string> known;
  for (const std::string& name : classes.names) known.insert(without_case(name));
  const auto is_known = [&](const std::string& name) { return known.contains(without_case(name)); };
  if (std::ranges::none_of(stored, is_known)) return;
  for (std::string& name : labels.names)
    if (const auto place = parse_number<std::size_t>(name); place && *place < stored.size())
      name = stored[*place];
}

/// Whether a split that has no labels is to be kept. Only one that is held back can be done
/// without.
bool keep_unlabelled(const Source& source, bool is_first, const Collector& collector) {
  const std::string cause =
      fmt::format("{} has no labels, so it can be predicted but not {}", source.name,
                  is_first ? "trained on or evaluated" : "evaluated");
  if (is_first && collector.options().need_labels) fail("{}; {}", cause, source.how_to_label);
  if (collector.options().warn_if_unlabelled)
    collector.warn(fmt::format("{}; {}", cause, source.how_to_label));
  return !collector.options().need_labels;
}

void add_once(std::vector<std::string>& list, const std::string& text) {
  if (!text.empty() && std::ranges::count(list, text) == 0) list.push_back(text);
}

std::string describe(const Sources& sources, const Dataset::Impl& data,
                     const Collector& collector) {
  std::vector<std::string> layouts;
  std::vector<std::string> sizes;
  std::vector<std::string> notes;
  for (const Split split : all_splits) {
    const std::optional<Source>& source = sources.splits.at(static_cast<std::size_t>(split));
    if (!source || data[split].images.count() == 0) continue;
    add_once(layouts, source->layout);
    sizes.push_back(fmt::format("{} {}", data[split].images.count(), name_of(split)));
    for (const std::string& note : source->notes) add_once(notes, note);
    if (source->emnist) add_once(notes, "transposed");
  }
  for (const std::string& note : collector.notes) add_once(notes, note);
  add_once(notes, describe_groups(data));
  if (!sources.archives.empty()) add_once(notes, "read from an archive");
  if (!data.skipped.empty()) notes.push_back(fmt::format("{} skipped", data.skipped.size()));
  // What has no splits is only kept as one for training.
  if (sizes.size() == 1 && data[Split::train].images.count() > 0)
    sizes[0] = std::to_string(data[Split::train].images.count());
  notes.insert(notes.begin(),
               {fmt::format("{}", fmt::join(layouts, ", and ")),
                data.is_table() ? fmt::format("{} rows", fmt::join(sizes, " + "))
                                : fmt::format("{} images of {}", fmt::join(sizes, " + "),
                                              data.shape.to_string())});
  if (data.objective != ObjectiveKind::classification) notes.push_back(to_string(data.objective));
  return printable(fmt::format("{}", fmt::join(notes, "; ")), 1000);
}

/// Those of every split, even one that is not read.
std::vector<std::string> files_on_disk(const Sources& sources) {
  std::vector<std::string> files;
  const auto add = [&](const std::filesystem::path& path) { add_path_on_disk(path, files); };
  for (const std::optional<Source>& source : sources.splits) {
    if (!source) continue;
    std::ranges::for_each(source->data_files, add);
    std::ranges::for_each(source->listed, add);
  }
  return files;
}

/// The options, as a look at some of the image files changes them.
DatasetOptions after_survey(const Sources& sources, DatasetOptions options, std::size_t room) {
  // A set that is like the training images stays as it is, its few odd ones too.
  if (are_in_frame(sources, options, room)) options.glyphs.reset();
  if (const auto on_photos = std::exchange(options.on_photos, {}))
    if (const auto photos = find_photos(sources, options, room)) on_photos(*photos, options);
  return options;
}

/// Leaves out what cannot be used, and warns of it.
void tidy(Sources& sources, const Collector& collector) {
  bool is_first = true;
  std::set<std::string> warned;
  for (std::optional<Source>& found : sources.splits) {
    if (!found) continue;
    Source& split = *found;
    for (const std::string& warning : split.warnings)
      if (warned.insert(warning).second) collector.warn(warning);
    for (const std::string& file : std::exchange(split.listed, {})) split.files.push_back(file);
    drop_loose_files(split, collector);
    if (!split.read && split.labels.names.empty() && !keep_unlabelled(split, is_first, collector))
      found.reset();
    is_first = false;
  }
}

/// The first split that has labels decides which classes or targets exist.
void add_answers(const Sources& sources, const Source& source, Labels labels, Split split,
                 Collector& collector, Dataset::Impl& data) {
  if (std::ranges::count(labels.of_image, Labels::none) > 0)
    fail("{} has an empty label; give each image a class", source.name);
  const std::vector<std::string>& given = collector.options().class_names;
  const bool is_first = data.classes.names.empty();
  data.objective = settle_objective(source, labels, collector);
  if (is_first) {
    const bool remembers = data.is_table() || data.objective != ObjectiveKind::classification;
    data.table.targets = remembers ? source.target_columns : std::vector<std::string>();
    collector.table.targets = data.table.targets;
  }

  if (data.objective != ObjectiveKind::classification) {
    if (is_first)
      data.classes = {!given.empty()                ? given
                      : sources.class_names.empty() ? target_names(source, labels, data.objective)
                                                    : sources.class_names};
    check_class_names(data.classes.names, 1);
    data[split].values = target_values(source, labels, data.classes.names, collector);
    return;
  }
  from_one_hot(source, labels);
  if (is_first)
    data.classes = sources.class_names.empty() || !given.empty()
                       ? classes_of(source, labels, collector)
                       : Classes{sources.class_names};
  name_numbers(labels, sources.class_names, data.classes);
  const std::vector<int> indices =
      data.classes.match(labels.names, fmt::format("the {} split of {}", name_of(split), data.name),
                         given.empty() ? fmt::format("the training {}", data.samples_are())
                                       : option("class_names").text());
  for (std::int32_t& label : labels.of_image) label = indices[label];
  data[split].labels = std::move(labels.of_image);
}

}  // namespace

Dataset Dataset::open(const std::string& source, const DatasetOptions& options) {
  if (!options.class_names.empty()) check_class_names(options.class_names, 1);
  const Collector as_asked(options);
  Sources sources = find_sources(source, options);
  std::vector<std::string> files = files_on_disk(sources);
  if (const auto& test = sources[Split::test];
      options.test_only && test && (test->read || !test->labels.names.empty()))
    sources[Split::train] = sources[Split::validation] = std::nullopt;

  tidy(sources, as_asked);
  Collector collector(after_survey(sources, options, as_asked.room()));
  collector.choose_shape(sources);
  if (!collector.objective) collector.objective = sources.objective;

  auto data =
      std::make_shared<Impl>(Impl{source, {}, {}, collector.options().resize, options.invert});
  for (const Split split : all_splits) {
    std::optional<Source>& found = sources[split];
    if (!found) continue;
    Labels labels = collector.collect(*found);
    Images images = collector.take();
    const bool is_first = std::exchange(data->shape, images.shape()).channels == 0;
    if (is_first) data->table = collector.table;
    if (labels.names.empty() && found->read && !keep_unlabelled(*found, is_first, collector))
      continue;
    (*data)[split] = {std::move(images),       {}, {},
                      std::move(found->files), {}, std::move(collector.details)};
    if (!labels.names.empty())
      add_answers(sources, *found, std::move(labels), split, collector, *data);
  }

  // Arrays and tables tell what they hold only once they are read.
  if (options.on_photos && (*data)[Split::train].names.empty() && !data->is_table())
    if (const auto photos = find_photos(*data)) {
      DatasetOptions changed = options;
      std::exchange(changed.on_photos, {})(*photos, changed);
      changed.on_warning = {};  // all have been given
      if (changed.shape.value_or(data->shape) != data->shape)
        return data.reset(), open(source, changed);
    }
  assign_groups(sources, options, *data);
  collector.tell_of_drawings();
  data->can_reopen = true;
  data->in_glyph_frame = options.glyphs.has_value();
  data->skipped = std::move(collector.skipped);
  data->files = std::move(files);
  data->number_scale = collector.number_scale();
  data->description = describe(sources, *data, collector);
  return Dataset(std::move(data));
}

}  // namespace convlet
