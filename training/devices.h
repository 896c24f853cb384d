#pragma once

#include <memory>

#include "convlet/device.h"
#include "runtime/plan/memory.h"

namespace convlet {

struct OpenDevice {
  std::unique_ptr<Device> device;
  DeviceInfo info;
};

OpenDevice open_device(const DeviceOptions& options);

/// Fails with advice if the machine does not have the bytes.
Memory allocate_memory(Device& device, const RegionBytes& bytes);

}  // namespace convlet
