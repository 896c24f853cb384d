// What makes a run this run, so that a checkpoint is never taken up by another.
#pragma once

#include "app/training/run.h"

namespace convlet {

/// By the flag that sets each, or else by what a message would call it.
Metadata settings_of(const ModelState& model, const Dataset::Impl& data,
                     const TrainOptions& options, const Run& run);

/// Text that differs if the kernels might round differently.
std::string plan_signature(const Fit& fit, const DeviceInfo& device);

}  // namespace convlet
