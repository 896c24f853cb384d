#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/plan/device.h"

namespace convlet {

/// The instruction sets that both this build and this CPU have, best first: "avx512", "avx2", ...
std::vector<std::string> usable_instruction_sets();

/// The device with the Eigen kernels. An empty `instruction_set` takes the best. `bf16` permits
/// bfloat16 products, if the CPU has them.
std::unique_ptr<Device> make_cpu_device(int threads, std::string_view instruction_set = {},
                                        bool bf16 = false);

}  // namespace convlet
