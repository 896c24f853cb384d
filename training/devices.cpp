#include "training/devices.h"

#include <cstdlib>
#include <numeric>

#include "runtime/cpu/cpu.h"
#include "runtime/system/fail.h"
#include "runtime/system/machine.h"
#include "runtime/system/text.h"
#include "runtime/system/units.h"

namespace convlet {

OpenDevice open_device(const DeviceOptions& options) {
  constexpr int max_threads = 1024;
  constexpr const char* no_gpu = "this build has no GPU support";
  if (options.threads < 0 || options.threads > max_threads)
    fail("the number of threads must be from 1 to {}, not {}", max_threads, options.threads);
  if (options.name == "cuda" || options.name.starts_with("cuda:"))
    fail("cannot run on {}: {}; use --device cpu", printable(options.name), no_gpu);
  if (options.name != "auto" && options.name != "cpu")
    fail("there is no device '{}'; use auto, cpu, cuda or cuda:N", printable(options.name));

  const char* instruction_set = std::getenv("CONVLET_CPU");
  auto device = make_cpu_device(options.threads > 0 ? options.threads : usable_cores(),
                                instruction_set != nullptr ? instruction_set : "");
  DeviceInfo info{device->name(), device->detail(), options.name == "auto" ? no_gpu : ""};
  return {std::move(device), std::move(info)};
}

Memory allocate_memory(Device& device, const RegionBytes& bytes) {
  // Linux grants any request, and kills the process when the pages are touched.
  const std::size_t needed = std::accumulate(bytes.begin(), bytes.end(), resident_bytes());
  if (needed > usable_memory())
    fail("this needs {} of memory, and there is {}; use a smaller --batch-size or model",
         format_bytes(needed), format_bytes(usable_memory()));
  return {device, bytes};
}

}  // namespace convlet
