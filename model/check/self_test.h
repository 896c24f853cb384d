#pragma once

#include <map>
#include <string>

#include "convlet/device.h"
#include "runtime/plan/device.h"

namespace convlet {

struct SelfTest {
  Check check;
  /// For each op and kernel, the largest error of any case that it ran in, relative to the tensor's
  /// largest value. That includes the errors of the case's other kernels.
  std::map<std::string, float> errors{};
};

/// Compares every kernel that the device has for the op and layer cases with the reference.
SelfTest self_test(Device& device);

/// For a CPU that rounds to bf16. It tries only single ops, since that rounding would change what a
/// relu or a max-pool chooses.
Check self_test_in_bf16(Device& device);

}  // namespace convlet
