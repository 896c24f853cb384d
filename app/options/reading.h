// Options for reading data that follow from other options.
#pragma once

#include "convlet/model.h"

namespace convlet {

/// Makes reading stay within the device's limits on memory and threads.
void limit_reading(DatasetOptions& options, const DeviceOptions& device);

/// How to open a data set that `model` is to be run on.
DatasetOptions reading_for(const Model& model, const PredictOptions& options);

}  // namespace convlet
