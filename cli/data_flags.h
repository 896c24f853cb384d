// How the common flags apply to reading data and to training.
#pragma once

#include <string>

#include "cli/command.h"

namespace convlet::cli {

/// Gives the options the seed and the device, and prints their warnings, notes and progress.
void apply_common_flags(SetupOptions& options, const CommonFlags& common);

/// Reads within the device's limits, and prints warnings and progress.
Dataset open_data(const std::string& source, DatasetOptions options, const CommonFlags& common);

}  // namespace convlet::cli
