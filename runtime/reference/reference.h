#pragma once

#include <memory>

#include "runtime/plan/device.h"

namespace convlet {

/// Every op as plain loops in double precision. It is slow, and all other kernels are tested
/// against it.
std::unique_ptr<Device> make_reference_device();

}  // namespace convlet
