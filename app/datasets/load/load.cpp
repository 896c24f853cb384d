#include "app/datasets/load/load.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "app/datasets/load/groups.h"
#include "app/datasets/load/mask_reader.h"
#include "app/datasets/load/survey.h"
#include "app/datasets/load/targets.h"
#include "app/datasets/spec_file.h"
#include "app/formats/data_file.h"
#include "app/samples/crops.h"
#include "app/samples/dataset_impl.h"
#include "app/samples/table_inputs.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// Images that lie beside the class folders belong to no class.
void drop_loose_files(Source& source) {
  std::vector<std::int32_t>& labels = source.labels.of_image;
  const auto loose = std::ranges::count(labels, Labels::none);
  if (source.labels.names.empty() || loose == 0) return;
  // A folder's own files are listed first.
  source.skip_images(std::span(source.files).first(loose), source.name, "class folder");
  source.files.erase(source.files.begin(), source.files.begin() + loose);
  std::erase(labels, Labels::none);
}

/// Whether to keep a split that has no labels. If labels are required, an unlabelled first split is
/// an error, and a later one is dropped.
bool keep_unlabelled(const Source& source, bool is_first, const Collector& collector) {
  const std::string message =
      fmt::format("{} has no {}, so it can be predicted but not {}; {}", source.name,
                  collector.keeps_whole_images() ? "masks" : "labels",
                  is_first ? "trained on or evaluated" : "evaluated", source.how_to_label);
  if (is_first && collector.options().need_labels) fail("{}", message);
  if (collector.options().warn_if_unlabelled) collector.warn(message);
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
  // Data without splits is stored as the training split, but is not described as one.
  if (sizes.size() == 1 && data[Split::train].images.count() > 0)
    sizes[0] = std::to_string(data[Split::train].images.count());
  notes.insert(notes.begin(),
               {fmt::format("{}", fmt::join(layouts, ", and ")),
                data.is_table() ? fmt::format("{} rows", fmt::join(sizes, " + "))
                                : fmt::format("{} images of {}", fmt::join(sizes, " + "),
                                              data.keeps_whole_images() ? describe_sizes(data)
                                                                        : data.shape.to_string())});
  if (!targets_are_classes(data.objective)) notes.push_back(to_string(data.objective));
  return printable(fmt::format("{}", fmt::join(notes, "; ")), 1000);
}

/// The files of every split, including splits that are not read.
std::vector<std::string> files_on_disk(const Sources& sources) {
  std::vector<std::string> files;
  const auto add = [&](const std::filesystem::path& path) { add_path_on_disk(path, files); };
  for (const std::optional<Source>& source : sources.splits) {
    if (!source) continue;
    std::ranges::for_each(source->data_files, add);
    std::ranges::for_each(source->listed, add);
    for (const auto& [image, mask] : source->mask_by_file) add(mask);
  }
  return files;
}

/// Drops the images and splits that cannot be used, with warnings.
void drop_unusable(Sources& sources, const Collector& collector) {
  bool is_first = true;
  for (std::optional<Source>& found : sources.splits) {
    if (!found) continue;
    Source& split = *found;
    for (const std::string& file : std::exchange(split.listed, {})) split.files.push_back(file);
    drop_loose_files(split);
    for (const std::string& warning : split.warnings) collector.warn(warning);
    if (!split.has_answers() && !keep_unlabelled(split, is_first, collector)) found.reset();
    is_first = false;
  }
}

/// Completes the collector's spec.
void detect(Sources& sources, Collector& collector) {
  DataSpec& spec = collector.spec;
  Source& first = *sources.first();
  spec.layout = first.layout_name;
  spec.image_column = first.image_column;
  if (!spec.objective) spec.objective = sources.objective;
  for (const std::optional<Source>& source : sources.splits)
    if (source && !source->labels.empty() && !spec.objective)
      spec.objective = detect_objective(*source, collector);
  collector.detect_shape(sources);

  const bool is_known_table = spec.table.is_measured && !spec.table.inputs.empty();
  if (first.detect) first.detect(collector);
  if (!spec.table.inputs.empty() && collector.keeps_whole_images())
    fail("{} is a table, which has no pixels to segment; give images and their masks", first.name);
  if (!spec.table.inputs.empty()) spec.pixels = {PixelType::float32, NumberScale::unscaled};
  if (!spec.table.inputs.empty() || !spec.shape) spec.shape = shape_of_rows(spec.table);
  if (is_known_table) return;
  std::erase_if(spec.table.others, [&](const ColumnSpec& column) {
    return column.type < ColumnType::id || spec.table.inputs.empty();
  });
  spec.table.others.insert(spec.table.others.begin(), first.table.others.begin(),
                           first.table.others.end());
  for (ColumnSpec& column : spec.table.others)
    if (!targets_are_numbers(spec.objective)) column = {column.name, column.type};
  spec.table.width_without_header = first.table.width_without_header;
  spec.table.separator = first.table.separator;
  spec.table.is_measured = true;
}

/// Reads every split as the collector's spec says.
void read_splits(Sources& sources, Collector& collector, Dataset::Impl& data) {
  const DataSpec& spec = collector.spec;
  data.shape = collector.shape();
  if (spec.objective) data.objective = *spec.objective;
  data.table = spec.table;
  MaskReader masks(sources, collector);
  for (const Split split : all_splits) {
    std::optional<Source>& source = sources[split];
    if (!source) continue;
    collector.collect(*source);
    data[split] = {
        collector.take(), {}, {}, std::move(source->files), std::move(collector.details)};
    data[split].whole = collector.take_whole();
    if (!source->labels.empty()) add_targets(sources, *source, split, collector, data);
  }
  masks.add_masks(data);
  if (collector.keeps_whole_images())
    data.shape = collector.options().shape ? *collector.options().shape : default_crop(data);
  data.pixels = spec.pixels.value_or(PixelSpec{});
  if (data.pixels.unit.empty()) data.pixels.unit = sources.unit;
  data.layout = spec.layout;
  data.image_column = spec.image_column;
}

}  // namespace

Dataset load(const std::string& name, const SourceFinder& find, const DatasetOptions& asked) {
  if (!asked.class_names.empty()) check_class_names(asked.class_names, 1);
  Collector as_asked(asked);
  Sources sources = find(asked);
  DatasetOptions options = asked;
  choose_between_masks_and_labels(sources, options);
  as_asked.spec.objective = options.objective;
  std::vector<std::string> files = files_on_disk(sources);
  std::vector<std::filesystem::path> data_files;
  for (const std::optional<Source>& source : sources.splits)
    if (source) std::ranges::copy(source->data_files, std::back_inserter(data_files));
  if (const auto& test = sources[Split::test]; asked.test_only && test && test->has_answers())
    sources[Split::train] = sources[Split::validation] = std::nullopt;
  drop_unusable(sources, as_asked);

  // If nearly all images are centred already, none is recentred.
  if (are_in_frame(sources, options, as_asked.room())) options.glyphs.reset();
  std::optional<Photos> photos;
  if (!as_asked.keeps_whole_images()) photos = find_photos(sources, options, as_asked.room());
  if (photos && asked.on_photos) asked.on_photos(*photos, options);
  options.on_photos = {};
  Collector collector(options);
  collector.keep_alive = sources.keep_alive;
  detect(sources, collector);
  auto data = std::make_shared<Dataset::Impl>(
      Dataset::Impl{name, {}, {}, options.chosen_resize(), options.inverts()});
  data->resample = options.chosen_resample();
  read_splits(sources, collector, *data);

  // Arrays show whether they hold photos only once they are read.
  if (data->first_split().names.empty() && !data->is_table() && !data->keeps_whole_images()) {
    photos = find_photos(*data);
    if (photos && asked.on_photos) asked.on_photos(*photos, options);
    if (options.shape.value_or(data->shape) != data->shape) {
      options.on_warning = {};  // the first pass has given the warnings
      return data.reset(), load(name, find, options);
    }
  }
  assign_groups(sources, asked, *data);
  assign_subgroups(sources, asked, *data);
  collector.warn_of_drawings();
  data->was_resized = collector.has_resized();
  data->photos = photos;
  data->in_glyph_frame = asked.glyphs.has_value();
  data->skipped = std::move(collector.skipped);
  data->files = std::move(files);
  data->description = describe(sources, *data, collector);
  allow_reopening(*data, find, asked, std::move(data_files));
  return Dataset(std::move(data));
}

Dataset Dataset::open(const std::string& source, const DatasetOptions& options) {
  const bool is_spec = is_spec_file(source);
  const DataSpec saved = is_spec ? DataSpec::load(source) : DataSpec{source};
  const auto find = [source, is_spec, path = saved.source](const DatasetOptions& reading) {
    Sources sources = find_sources(path, reading);
    if (is_spec) sources.first()->data_files.emplace_back(source);
    return sources;
  };
  return load(saved.source, find, is_spec ? following(saved, options) : options);
}

}  // namespace convlet
