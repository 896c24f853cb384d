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
  std::string reason;          // why a higher rung is not used; empty on the highest
  std::vector<Check> checks;
};

/// A `thorough` survey ignores cached probes, and checks every installation, even with no driver.
Survey survey(int ordinal, const DeviceOptions& options, bool thorough);

}  // namespace convlet::cuda
