/// The options and result of Model::bench.
#pragma once

#include <string>
#include <vector>

#include "convlet/explain.h"

namespace convlet {

struct BenchOptions {
  std::vector<PlanPurpose> tasks{PlanPurpose::train, PlanPurpose::predict,
                                 PlanPurpose::mc_dropout};  ///< the last needs dropout
  double seconds = 2;  ///< for each task, and half as much again to time its steps
  int batch_size = 128;
  int mc_samples = 50;
  DeviceOptions device{};
};

struct TimedStep : ExplainedStep {
  double seconds = 0;  ///< per batch. Here both this and `flops` include every pass
};

struct TimedTask {
  PlanPurpose task = PlanPurpose::train;
  double images_per_second = 0;
  std::vector<TimedStep> steps;
};

struct Benchmark {
  DeviceInfo device;
  /// The CPU's FLOP/s on a loop of multiply-adds in registers, with all threads. 0 on a GPU.
  double peak_flops = 0;
  std::vector<TimedTask> tasks;
};

}  // namespace convlet
