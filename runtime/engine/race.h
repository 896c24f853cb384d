// Whether a job is faster on the CPU than on the card, as one of many small steps often is.
#pragma once

#include <optional>
#include <string>

#include "runtime/engine/fit.h"

namespace convlet {

/// The verdict is remembered, so that a later run need not open the card to learn it.
class Race {
 public:
  /// `gpu` and `job` are texts that identify them.
  Race(const DeviceOptions& options, const std::string& gpu, const std::string& job);

  /// Times a step on the card and on the CPU.
  void run_unless_known(const Workload& workload, const Engine& on_card, Device& card);
  /// Empty unless the CPU is known to be clearly faster.
  std::string why_cpu_is_better() const;

 private:
  OpenDevice cpu_;
  std::string key_;
  std::optional<std::string> verdict_;  // GPU time / CPU time
};

}  // namespace convlet
