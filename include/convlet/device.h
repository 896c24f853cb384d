#pragma once

#include <string>

namespace convlet {

/// Where to run.
struct DeviceOptions {
  std::string name = "auto";  ///< "auto", "cpu", "cuda" or "cuda:N"
  int threads = 0;            ///< on the CPU; 0 takes the cores that this process may use
};

/// Where something ran, and why there.
struct DeviceInfo {
  std::string name;    ///< "cpu"
  std::string detail;  ///< "Eigen with AVX2, 8 threads"
  std::string reason;  ///< why nothing faster was taken; empty if it was asked for or is the best
};

}  // namespace convlet
