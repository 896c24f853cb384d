#include "cli/data_flags.h"

#include "app/options/reading.h"
#include "cli/output.h"

namespace convlet::cli {
namespace {

void apply_to_reading(DatasetOptions& options, const CommonFlags& common) {
  limit_reading(options, common.device);
  options.on_warning = print_warning;
  if (!common.quiet) options.on_progress = show_loading;
}

}  // namespace

void apply_common_flags(SetupOptions& options, const CommonFlags& common) {
  apply_to_reading(options.reading, common);
  options.training.seed = options.creating.seed = common.seed;
  options.training.device = common.device;
  TrainCallbacks& callbacks = options.training.callbacks;
  callbacks.on_warning = options.creating.on_warning = print_warning;
  callbacks.on_note = [common](const std::string& note) { print_note(common, "plan    " + note); };
  callbacks.on_progress = options.reading.on_progress;
}

Dataset open_data(const std::string& source, DatasetOptions options, const CommonFlags& common) {
  apply_to_reading(options, common);
  return Dataset::open(source, options);
}

}  // namespace convlet::cli
