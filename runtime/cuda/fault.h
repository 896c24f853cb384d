// Why a driver or a library cannot be used, in a form that code can act on.
#pragma once

#include <string>
#include <string_view>

#include "runtime/plan/device.h"
#include "runtime/system/shared_library.h"

namespace convlet::cuda {

/// A probe sends these by number, so new ones go at the end.
enum class Fault {
  none,
  other,
  probe_absent,
  hung,
  library_absent,
  needs_other_cublas,
  needs_zlibwapi,
  needs_visual_cpp,
  small_paging_file,
  host_memory,
  card_memory,
  no_card,
  card_busy,
  stub_driver,
  driver_mismatch,
  compat_unsupported,
  fabric_not_ready,
  kernels_rejected,
  needs_driver,
};

class FaultError : public DeviceError {
 public:
  FaultError(Fault fault, const std::string& message) : DeviceError(message), fault(fault) {}

  Fault fault;
};

Fault fault_of(const SharedLibrary& unloaded);

/// From the name of a status, such as CUDA_ERROR_NO_DEVICE.
Fault fault_of_status(std::string_view name);

/// cuDNN aborts when it cannot load a part of itself, and what it printed is the only evidence.
Fault fault_of_crash(const std::string& output);

}  // namespace convlet::cuda
