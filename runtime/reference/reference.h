#pragma once

#include <memory>

#include "runtime/plan/device.h"

namespace convlet {

/// Every op as plain loops in double precision: slow, unfused, and the meaning of "right".
std::unique_ptr<Device> make_reference_device();

}  // namespace convlet
