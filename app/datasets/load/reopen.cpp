// Reads an open data set again, with the preprocessing that a model needs.
#include <algorithm>

#include "app/datasets/load/groups.h"
#include "app/datasets/load/load.h"
#include "app/formats/data_file.h"
#include "app/samples/resample.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

namespace fs = std::filesystem;

using Stamps = std::vector<std::pair<std::uintmax_t, fs::file_time_type>>;

Stamps stamps_of(const std::vector<fs::path>& files) {
  Stamps stamps;
  std::error_code ignored;
  for (const fs::path& file : files)
    stamps.emplace_back(fs::file_size(file, ignored), fs::last_write_time(file, ignored));
  return stamps;
}

/// Fills in the options that are unset from those that the data was first opened with.
DatasetOptions with_earlier(DatasetOptions options, const DatasetOptions& earlier) {
  if (options.target.empty() && options.label_column.empty()) {
    options.target = earlier.target;
    options.label_column = earlier.label_column;
  }
  if (options.group.empty() && options.group_pattern.empty()) {
    options.group = earlier.group;
    options.group_pattern = earlier.group_pattern;
  }
  if (options.class_names.empty()) options.class_names = earlier.class_names;
  if (options.image_column.empty()) options.image_column = earlier.image_column;
  if (options.by.empty()) options.by = earlier.by;
  if (!options.objective) options.objective = earlier.objective;
  if (!options.ignore_value) options.ignore_value = earlier.ignore_value;
  if (!options.spec.masks) options.spec.masks = earlier.spec.masks;
  if (!options.shape) options.shape = earlier.shape;
  if (!options.resample && !options.spec.resample) options.resample = earlier.chosen_resample();
  if (!options.spec.pixels) options.spec.pixels = earlier.spec.pixels;
  if (options.spec.table.inputs.empty()) options.spec.table = earlier.spec.table;
  options.spec.layout = earlier.spec.layout;
  options.skip_bad_files = options.skip_bad_files || earlier.skip_bad_files;
  options.test_only = earlier.test_only;
  return options;
}

bool has_masks_as_asked(const Dataset::Impl& data, const DatasetOptions& options) {
  if (!data.masks) return true;
  MaskSpec asked = options.spec.masks.value_or(*data.masks);
  if (options.ignore_value) asked.ignored = options.ignore_value;
  return asked == *data.masks &&
         (options.spec.objective != data.objective || options.spec.classes.empty() ||
          options.spec.classes == data.targets.names);
}

[[noreturn]] void fail_changed(const std::string& name) {
  fail("{} has changed since it was opened, and the model needs it in another form; open it again",
       name);
}

}  // namespace

void allow_reopening(Dataset::Impl& data, const SourceFinder& find, const DatasetOptions& options,
                     std::vector<fs::path> data_files) {
  DatasetOptions earlier = options;
  earlier.on_warning = {}, earlier.on_progress = {}, earlier.should_stop = {},
  earlier.on_photos = {};
  for (fs::path& file : data_files) file = path_on_disk(file);
  data.reopen = [name = data.name, find, earlier, stamps = stamps_of(data_files),
                 data_files](const DatasetOptions& wanted) {
    if (stamps_of(data_files) != stamps) fail_changed(name);
    return load(name, find, with_earlier(wanted, earlier));
  };
}

bool Dataset::is_read_as(const DatasetOptions& options) const {
  const Impl& data = impl();
  const DataSpec& spec = options.spec;
  const auto is_unlabelled = [](const LabelledImages& split) {
    return split.images.count() > 0 && !split.has_answers();
  };
  // Centring and reduced-size JPEG decoding apply only to image files.
  const bool has_files = !data.first_split().names.empty();
  const Resample resample = options.resample.value_or(spec.resample.value_or(data.resample));
  const bool is_resampled_alike =
      has_files ? resample == data.resample : filter_of(resample) == filter_of(data.resample);
  return is_resampled_alike && !(options.on_photos && data.photos) &&
         options.shape.value_or(data.shape) == data.shape &&
         options.chosen_resize() == data.resize && options.inverts() == data.inverted &&
         (data.targets.names.empty() ||
          options.objective.value_or(data.objective) == data.objective) &&
         (spec.table.inputs.empty() || spec.table.inputs == data.table.inputs) &&
         spec.pixels.value_or(data.pixels) == data.pixels && has_groups_as_asked(data, options) &&
         has_masks_as_asked(data, options) && (options.by.empty() || options.by == data.by) &&
         (options.target.empty() || options.target == data.table.names_of(ColumnType::target)) &&
         !(options.need_labels && std::ranges::any_of(data.splits, is_unlabelled)) &&
         (options.glyphs.has_value() == data.in_glyph_frame || !has_files);
}

Dataset Dataset::read_as(const DatasetOptions& options) const {
  const Impl& data = impl();
  DatasetOptions wanted = options;
  if (const auto on_photos = std::exchange(wanted.on_photos, {}); on_photos && data.photos)
    on_photos(*data.photos, wanted);
  if (is_read_as(wanted)) return *this;
  const Dataset again = data.reopen(wanted);
  if (wanted.target.empty() && wanted.label_column.empty() && wanted.image_column.empty())
    for (const Split split : all_splits)
      if (again.size(split) > 0 && again.image_files(split) != image_files(split))
        fail_changed(data.name);
  return again;
}

}  // namespace convlet
