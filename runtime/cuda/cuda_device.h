#pragma once

#include <memory>
#include <string>
#include <utility>

#include "runtime/plan/device.h"

namespace convlet::cuda {

/// A card and the libraries to use on it. Each one left empty is a rung lower on the ladder.
struct Setup {
  int ordinal = 0;
  std::string driver{};
  std::string cublas{};
  std::string cudnn{};

  /// Gives up the highest library. False if there was none left.
  bool step_down() {
    std::string& highest = !cudnn.empty() ? cudnn : cublas;
    return !std::exchange(highest, {}).empty();
  }
};

bool has_kernels();

/// Loads the libraries into this process, so they should have passed a probe. Throws DeviceError.
std::unique_ptr<Device> make_device(const Setup& setup, bool tf32);

}  // namespace convlet::cuda
