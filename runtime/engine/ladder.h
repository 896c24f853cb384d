// The ladder: cuDNN with cuBLAS, then cuBLAS alone, then only the driver, then the CPU.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "convlet/device.h"
#include "runtime/cuda/survey.h"
#include "runtime/plan/device.h"

namespace convlet {

/// A device on the highest rung of the ladder that has not failed. After any change of device,
/// nothing that was made with the old one may be used.
class OpenDevice {
 public:
  OpenDevice(DeviceOptions options, const cuda::Survey& survey);

  /// For a failure before the work has begun. Stops using the library kernel that failed, or else
  /// steps down a rung, or to the CPU if the card has crashed. Throws if this is already the CPU.
  void recover_from(const DeviceError& error);
  /// For a failure after that. Moves to the CPU if this device chooses by the job, and else throws.
  void continue_on_cpu(const DeviceError& error);
  [[noreturn]] void fail_while_running(const DeviceError& error);
  /// Runs `work`, and once more on the CPU if the GPU fails in it.
  auto with_cpu_fallback(const auto& work) {
    try {
      return work();
    } catch (const DeviceError& error) {
      continue_on_cpu(error);
    }
    return work();
  }

  /// Looks for a GPU, if that has not been done, and does not open it. Returns a text that
  /// identifies it and its libraries, or an empty one if there is none to use.
  std::string find_gpu();
  void use_gpu();
  void prefer_cpu(const std::string& why);
  /// Adds to what info.reason says of the GPU, unless it is there already.
  void add_reason(const std::string& reason);
  /// Whether the work should wait for each kernel, to learn which one crashed the last run.
  bool must_find_crash();

  DeviceOptions options;
  std::shared_ptr<Device> device;  // null after "cuda" has failed on every rung
  std::string job;                 // the signature of the job that was last started
  DeviceInfo info;
  std::set<std::string> failed_kernels;  // their ids
  /// If set, Engine::start moves between the CPU and the GPU as suits each job.
  bool chooses_by_job = false;
  bool has_surveyed = true;

 private:
  void take(const cuda::Survey& survey);
  void open(bool on_gpu);
  void step_down(const DeviceError& error);
  /// Returns the cause of a failure: the first one, if the card has crashed.
  std::string record_failure(const DeviceError& error);

  std::optional<cuda::Setup> setup_;
  cuda::Card card_;
  std::vector<std::string> reasons_;
  std::string last_step_down_;  // one of those reasons, and its cause
  std::string last_cause_;
  std::size_t library_failures_ = 0;  // on this rung
};

/// Opens the highest rung at once, for work of unknown length.
OpenDevice open_device(const DeviceOptions& options);

/// For workloads that say how long they are. Under "auto", no GPU is looked for until one is long
/// enough to gain from it.
OpenDevice open_device_for_jobs(const DeviceOptions& options);

}  // namespace convlet
