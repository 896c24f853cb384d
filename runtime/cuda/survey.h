// Climbs the ladder as far as this machine allows: the driver, then cuBLAS, then cuDNN.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "convlet/device.h"
#include "runtime/cuda/cuda_device.h"

namespace convlet::cuda {

struct Survey {
  std::optional<Setup> setup;  // nothing, if no GPU can be used
  std::string reason;          // why not the rung above; empty at the top
  std::vector<Check> checks;
};

/// A `thorough` one trusts no earlier probe, and looks at every install, even with no driver.
Survey survey(int ordinal, const DeviceOptions& options, bool thorough);

}  // namespace convlet::cuda
