// Runs the kernels of one problem on the same random inputs, to compare and to time them.
#pragma once

#include <vector>

#include "runtime/plan/device.h"

namespace convlet {

/// It holds no more of the device's memory than the step would need with the kernel that is
/// running.
class KernelBench {
 public:
  KernelBench(const Problem& problem, Device& device);

  using Outputs = std::vector<std::vector<float>>;
  Outputs outputs_of(const Kernel& kernel) const;
  /// Whether each output differs by at most tolerance × its largest magnitude.
  static bool agree(const Outputs& a, const Outputs& b, float tolerance);

  /// It stops early if the kernel is far slower than `best`.
  double seconds_of(const Kernel& kernel, double best) const;

 private:
  /// The inputs, with new outputs and workspace.
  struct Loaded {
    Buffers buffers;
    std::vector<Device::Block> blocks;
  };
  Loaded load(const Kernel& kernel) const;

  const Problem& problem_;
  Device& device_;
  std::vector<Device::Block> inputs_;
};

}  // namespace convlet
