// From a path to images: all of a data set, or the inputs of a prediction.
#include <algorithm>
#include <set>

#include "data/collector.h"
#include "data/dataset_impl.h"
#include "data/inputs.h"
#include "data/readers/image_file.h"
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

Classes classes_of(const Source& source, const Labels& labels, const Collector& collector) {
  check_labels(source, labels, collector);
  const std::vector<std::string>& given = collector.options().class_names;
  if (!given.empty()) return Classes::named(given, Classes::sorted(labels.names).names);
  if (!source.typed_labels) return Classes::sorted(labels.names);

  std::vector<int> uses(labels.names.size());
  for (const std::int32_t label : labels.of_image) ++uses[label];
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

/// Whether a split that has no labels is to be kept. Only one that is held back can be done
/// without.
bool keep_unlabelled(const Source& source, bool is_first, const Collector& collector) {
  const std::string cause =
      fmt::format("{} has no labels, so it can be predicted but not {}", source.name,
                  is_first ? "trained on or evaluated" : "evaluated");
  if (is_first && collector.options().need_labels) fail("{}; {}", cause, source.how_to_label);
  collector.warn(fmt::format("{}; {}", cause, source.how_to_label));
  return !collector.options().need_labels;
}

}  // namespace

Dataset Dataset::open(const std::string& source, const DatasetOptions& options) {
  if (!options.class_names.empty()) check_class_names(options.class_names);
  Collector collector(options);
  Sources sources = find_sources(source, options);
  if (const auto& test = sources[Split::test];
      options.test_only && test && (test->read || !test->labels.names.empty()))
    sources[Split::train] = sources[Split::validation] = std::nullopt;

  bool is_first = true;
  for (std::optional<Source>& found : sources.splits) {
    if (!found) continue;
    drop_loose_files(*found, collector);
    if (!found->read && found->labels.names.empty() &&
        !keep_unlabelled(*found, is_first, collector))
      found.reset();
    is_first = false;
  }
  collector.choose_shape(sources);

  auto data = std::make_shared<Impl>(Impl{source, {}, {}, options.resize, options.invert});
  for (const Split split : all_splits) {
    std::optional<Source>& found = sources[split];
    if (!found) continue;
    Labels labels = collector.collect(*found);
    Images images = collector.take();
    is_first = std::exchange(data->shape, images.shape()).channels == 0;
    if (labels.names.empty()) {
      if (!found->read || keep_unlabelled(*found, is_first, collector))
        (*data)[split].images = std::move(images);
      continue;
    }
    if (std::ranges::count(labels.of_image, Labels::none) > 0)
      fail("{} has an empty label; give each image a class", found->name);
    // The first split that there is decides which classes exist.
    if (data->classes.names.empty()) data->classes = classes_of(*found, labels, collector);
    const std::vector<int> indices = data->classes.match(
        labels.names, fmt::format("the {} split of {}", name_of(split), source),
        options.class_names.empty() ? "the training images" : option("class_names").text());
    for (std::int32_t& label : labels.of_image) label = indices[label];
    (*data)[split] = {std::move(images), std::move(labels.of_image)};
  }
  data->skipped = std::move(collector.skipped);
  return Dataset(std::move(data));
}

NamedImages read_inputs(const std::vector<std::string>& inputs, const DatasetOptions& options,
                        std::optional<Split> split) {
  Collector collector(options);
  std::vector<std::string> names;
  Source files{"the input", ""};  // those that come in a row are decoded together, in parallel
  const auto decode_files = [&] {
    if (files.files.empty()) return;
    collector.collect(files);
    std::ranges::move(files.files, std::back_inserter(names));
    files = {"the input", ""};
  };
  for (const std::string& input : inputs) {
    if (std::error_code ignored;
        has_image_name(input) && !std::filesystem::is_directory(input, ignored)) {
      files.files.push_back(input);
      continue;
    }
    Sources sources = find_sources(input, options);
    const Split chosen = split.value_or(*std::ranges::find_if(
        splits_to_judge_on, [&](Split one) { return sources[one].has_value(); }));
    if (!sources[chosen]) fail("{} has no {} split; choose another", input, name_of(chosen));
    if (!sources[chosen]->read) {
      std::ranges::move(sources[chosen]->files, std::back_inserter(files.files));
      continue;
    }
    decode_files();
    collector.collect(*sources[chosen]);
    for (std::size_t i = 0; names.size() < collector.count(); ++i)
      names.push_back(fmt::format("{}[{}]", input, i));
  }
  decode_files();
  return {collector.take(), std::move(names)};
}

}  // namespace convlet
