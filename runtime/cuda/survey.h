// Climbs the ladder as far as this machine allows: the driver, then cuBLAS, then cuDNN.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "convlet/device.h"
#include "runtime/cuda/card.h"
#include "runtime/cuda/cuda_device.h"

namespace convlet::cuda {

struct Survey {
  std::optional<Setup> setup;  // nothing, if no GPU can be used
  std::string reason;          // why a higher rung is not used; empty on the highest
  std::vector<Check> checks;
  Card card;
};

/// The N of "cuda:N", and nothing for the other names of devices. Fails for any other text.
std::optional<int> named_card(const std::string& device);

/// Unless the options name a card, the ranks on a machine take its cards in turn.
/// A `thorough` survey ignores cached probes, and checks every installation, even with no driver.
Survey survey(const DeviceOptions& options, bool thorough);

}  // namespace convlet::cuda
