/// What `convlet doctor` does.
#pragma once

#include <string>
#include <vector>

#include "convlet/device.h"

namespace convlet {

struct DoctorOptions {
  DeviceOptions device{};
  bool self_test = false;  ///< also check every kernel that can run here against the reference
  bool report = false;     ///< also time each rung, and write Diagnosis::report
};

struct Diagnosis {
  DeviceInfo device;  ///< what "auto" takes
  std::vector<Check> checks;
  bool self_test_failed = false;
  /// What a bug report needs, as Markdown. It holds no user names or folders.
  std::string report{};
};

/// Looks at the CPU, the driver, the card and every cuBLAS and cuDNN that can be found.
Diagnosis diagnose(const DoctorOptions& options = {});

}  // namespace convlet
