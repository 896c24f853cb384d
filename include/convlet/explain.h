/// The options and result of Model::explain and Model::check_gradients.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "convlet/device.h"
#include "convlet/optimizer.h"

namespace convlet {

enum class PlanPurpose { train, predict, mc_dropout };

struct ExplainOptions {
  PlanPurpose task = PlanPurpose::train;
  int batch_size = 128;
  Optimizer optimizer = Optimizer::adamw;
  double momentum = 0;
  DeviceOptions device{};
  bool draw = false;
};

struct MemoryUse {
  std::string name;
  std::size_t bytes = 0;
};

struct ExplainedStep {
  std::string layer;
  std::string op;  ///< fused ops are joined by '+'
  std::string kernel;
  std::vector<std::int64_t> shape;  ///< of the output
  std::size_t bytes = 0;            ///< of the outputs
  std::size_t workspace_bytes = 0;
  double flops = 0;                      ///< of the plain algorithm; a kernel may skip some
  bool repeated = false;                 ///< runs in every pass of MC dropout, not just once
  std::vector<MemoryUse> passed_over{};  ///< better kernels, and the workspace they would need
  std::string
      phase{};  ///< "forward", "backward" for a step that was derived from those, or "update"
  /// On the CPU, consecutive steps with the same number here, unless it is 0, run as a chain: each
  /// of `strips` parts of the batch goes through them all while it is in the cache.
  int chain = 0;
  int strips = 1;
};

/// The plan for one batch.
struct Explanation {
  DeviceInfo device;
  std::vector<ExplainedStep> steps;
  std::vector<MemoryUse> memory;
  /// The sum of `memory`: the process's peak resident memory on the CPU, or what it allocates on a
  /// GPU. Data that is still to be loaded is not counted.
  std::size_t peak_bytes = 0;
  int piece_size = 0;  ///< the micro-batch size, which is the batch size if that fits in memory
  std::string svg{};   ///< with `draw`, the graph and its memory over time
};

/// One tensor's gradient along a random direction, found in two ways.
struct GradientCheck {
  std::string tensor;
  double derived = 0;   ///< by the backward pass
  double measured = 0;  ///< by moving the weights a little each way
  bool ok = false;
};

}  // namespace convlet
