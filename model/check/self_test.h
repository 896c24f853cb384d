#pragma once

#include <map>
#include <string>

#include "convlet/device.h"
#include "runtime/plan/device.h"

namespace convlet {

struct SelfTest {
  Check check;
  /// By op and kernel: the largest error, relative to a tensor's largest value, of any case that it
  /// ran in. The case's other kernels have their share in that.
  std::map<std::string, float> errors{};
};

/// Holds every kernel that the device has for the op and layer cases to the reference.
SelfTest self_test(Device& device);

/// For a CPU that rounds to bf16. It tries only single ops, since that rounding would change what a
/// relu or a max-pool chooses.
Check self_test_in_bf16(Device& device);

}  // namespace convlet
