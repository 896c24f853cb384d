// The ladder: cuDNN with cuBLAS, then cuBLAS alone, then only the driver, then the CPU.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "convlet/device.h"
#include "runtime/cuda/survey.h"
#include "runtime/plan/device.h"

namespace convlet {

/// A device on the highest rung of the ladder that has not failed.
class OpenDevice {
 public:
  OpenDevice(DeviceOptions options, const cuda::Survey& survey);

  /// Stops using the library kernel that failed, or else steps down a rung. After a step down,
  /// nothing made with the old device may be used. Throws if the device is already the CPU.
  void recover_from(const DeviceError& error);

  /// Moves from the GPU to the CPU. Nothing made with the old device may be used afterwards.
  void prefer_cpu(const std::string& why);

  DeviceOptions options;
  std::unique_ptr<Device> device;
  DeviceInfo info;
  std::set<std::string> failed_kernels;
  bool may_prefer_cpu = false;  // if a training step is clearly faster there

 private:
  void open();
  void step_down(const std::string& cause);

  std::optional<cuda::Setup> setup_;
};

OpenDevice open_device(const DeviceOptions& options);

/// For a failure after the work has begun, when it is too late to step down.
[[noreturn]] void fail_while_running(const DeviceError& error);

/// The N of "cuda:N", and 0 for the other names of devices.
int card_ordinal(const std::string& name);

}  // namespace convlet
