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

  bool operator==(const Setup&) const = default;

  /// Gives up the highest library. False if there was none left.
  bool step_down() {
    std::string& highest = !cudnn.empty() ? cudnn : cublas;
    return !std::exchange(highest, {}).empty();
  }
};

bool has_kernels();

/// The process's device for this card. The first call opens it, and it then stays open. That loads
/// the libraries into this process, so they should have passed a probe. Throws DeviceError.
std::shared_ptr<Device> shared_device(const Setup& setup, bool tf32);

/// Closes each device as soon as nothing uses it.
void close_devices();

}  // namespace convlet::cuda
