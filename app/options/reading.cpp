#include "app/options/reading.h"

namespace convlet {

void limit_reading(DatasetOptions& options, const DeviceOptions& device) {
  options.max_memory = device.image_memory();
  options.memory_limit = device.memory_limit;
  options.threads = device.threads;
}

DatasetOptions reading_for(const Model& model, const PredictOptions& options) {
  DatasetOptions reading = model.data_options();
  if (options.invert) reading.invert = options.invert;
  if (!options.centre_drawings) reading.glyphs.reset();
  reading.skip_bad_files = options.skip_bad_files;
  reading.label_column = options.label_column;
  reading.image_column = options.image_column;
  reading.target = options.target;
  reading.group = options.group;
  reading.group_pattern = options.group_pattern;
  return reading;
}

}  // namespace convlet
