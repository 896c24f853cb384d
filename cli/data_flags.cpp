#include "cli/data_flags.h"

#include "cli/output.h"
#include "cli/progress_bar.h"
#include "runtime/system/text.h"

namespace convlet::cli {

namespace {

DatasetOptions with_flags(DatasetOptions options, const DataFlags& flags) {
  options.class_names = flags.class_names;
  flags.columns.apply(options);
  if (flags.objective) options.objective = flags.objective;
  if (flags.shape) options.shape = flags.shape;
  options.skip_bad_files = flags.skip_bad_files;
  options.resample = flags.resample;
  return options;
}

DatasetOptions with_limits(DatasetOptions options, const CommonFlags& common) {
  options.max_memory = common.device.image_memory();
  options.memory_limit = common.device.memory_limit;
  options.threads = common.device.threads;
  options.on_warning = print_warning;
  if (!common.quiet) options.on_progress = show_loading;
  return options;
}

}  // namespace

void ColumnFlags::declare(Command& command) {
  command.list(
      {"--target", "COLUMN,...", "A table's columns to predict: classes, labels or numbers"},
      target);
  command.text({"--label-column", "NAME", "A table's column of classes, by name or number from 1"},
               label);
  command.text({"--image-column", "NAME", "A table's column of image files, or of pixels"}, image);
  command.text({"--group", "COLUMN|none",
                "Keep samples with the same value on one side of every split (default: a column "
                "such as patient_id)"},
               group);
  command.text({"--group-pattern", "REGEX", "The same, by the first capture in each file's name"},
               group_pattern);
}

void ColumnFlags::apply(DatasetOptions& options) const {
  options.label_column = label;
  options.image_column = image;
  options.target = target;
  options.group = group;
  options.group_pattern = group_pattern;
}

void DataFlags::declare(Command& command) {
  command.positional("DATA", source, data_help);
  command.option({"--class-names", "A,B,...", "The classes in order, or names for numbered ones"},
                 [this](const std::string& list) {
                   class_names = split_list(list);
                   if (class_names.size() < 2)
                     throw UsageError("give at least two names, with commas between them");
                 });
  columns.declare(command);
  command.choice("--objective", objective, objectives,
                 "What to predict (default: as the labels tell)");
  command.shape("Convert the images to this (default: as they are, or 64x64 if large or mixed)",
                shape);
  command.choice("--resize", resize,
                 std::vector<std::pair<std::string, Resize>>{{"stretch", Resize::stretch},
                                                             {"crop", Resize::crop}},
                 "For images of other proportions (default: stretch)");
  std::vector<std::pair<std::string, Resample>> filters;
  filters.reserve(resample_names.size());
  for (const char* name : resample_names)
    filters.emplace_back(name, static_cast<Resample>(filters.size()));
  command.choice("--resample", resample, filters, "The filter for resizing (default: bilinear)");
  command.inversion(invert);
  command.toggle("--skip-bad-files", skip_bad_files, "Leave out images that cannot be read");
  command.option(
      {"--augment", "LIST", "Random changes, from shift=2,crop=0.6,flip,rotate=10,erase=0.25"},
      [this](const std::string& list) { augmentation = Augmentation::parse(list); });
}

Dataset DataFlags::open(DatasetOptions options, const CommonFlags& common) const {
  options.resize = resize.value_or(options.resize);
  options.invert = invert.value_or(options.invert);
  return open_data(source, with_flags(std::move(options), *this), common);
}

void DataFlags::apply(SetupOptions& options, const CommonFlags& common) const {
  options.reading = with_limits(with_flags({}, *this), common);
  options.resize = resize;
  options.invert = invert;
  options.augmentation = augmentation;
  TrainOptions& training = options.training;
  training.seed = options.creating.seed = common.seed;
  training.device = common.device;
  training.on_warning = options.creating.on_warning = print_warning;
  training.on_note = [common](const std::string& note) { print_note(common, "plan    " + note); };
  training.on_progress = options.reading.on_progress;
}

Dataset open_data(const std::string& source, DatasetOptions options, const CommonFlags& common) {
  return Dataset::open(source, with_limits(std::move(options), common));
}

}  // namespace convlet::cli
