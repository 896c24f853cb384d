// The settings that a checkpoint stores, so that only the same run can resume from it.
#pragma once

#include <string>

#include "app/model_file/model_file.h"
#include "app/training/partition.h"
#include "runtime/engine/ladder.h"

namespace convlet {

/// The plan's hyperparameters under their fields' names, and checksums of the model and the data
/// under names that a message can use, such as "the data".
Metadata settings_of(const TrainPlan& plan, const ModelState& model, const Dataset::Impl& data,
                     const Partition& partition);

/// The settings of a checkpoint of any release, as settings_of would give them now.
Metadata migrated(Metadata stored);
TrainPlan plan_in(const Metadata& settings);
/// "batch_size was 16 and is 8, the data changed". Empty if they are the same.
std::string differences(Metadata before, Metadata now);

/// Text that differs if the kernels might round differently.
std::string kernel_signature(const Fit& fit, const DeviceInfo& device);

}  // namespace convlet
