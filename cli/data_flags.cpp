#include "cli/data_flags.h"

#include "cli/output.h"
#include "cli/progress_bar.h"

namespace convlet::cli {

void ColumnFlags::declare(Command& command) {
  command.text({"--label-column", "NAME", "A table's column of classes, by name or number from 1"},
               label);
  command.text({"--image-column", "NAME", "A table's column of image files, or of pixels"}, image);
}

void ColumnFlags::apply(DatasetOptions& options) const {
  options.label_column = label;
  options.image_column = image;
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
  command.shape("Convert the images to this (default: as they are, or 64x64 if large or mixed)",
                shape);
  command.choice("--resize", resize,
                 std::vector<std::pair<std::string, Resize>>{{"stretch", Resize::stretch},
                                                             {"crop", Resize::crop}},
                 "For images of other proportions (default: stretch)");
  command.inversion(invert);
  command.toggle("--skip-bad-files", skip_bad_files, "Leave out images that cannot be read");
  command.option(
      {"--augment", "LIST", "Random changes, from shift=2,crop=0.6,flip,rotate=10,erase=0.25"},
      [this](const std::string& list) { augmentation = Augmentation::parse(list); });
}

Dataset DataFlags::open(DatasetOptions options, const CommonFlags& common) const {
  options.class_names = class_names;
  columns.apply(options);
  if (shape) options.shape = shape;
  options.resize = resize.value_or(options.resize);
  options.invert = invert.value_or(options.invert);
  options.skip_bad_files = skip_bad_files;
  return open_data(source, options, common);
}

Dataset open_data(const std::string& source, DatasetOptions options, const CommonFlags& common) {
  options.max_memory = common.device.image_memory();
  options.memory_limit = common.device.memory_limit;
  options.threads = common.device.threads;
  options.on_warning = print_warning;
  if (!common.quiet) options.on_progress = show_loading;
  return Dataset::open(source, options);
}

}  // namespace convlet::cli
