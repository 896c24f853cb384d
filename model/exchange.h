#pragma once

#include <vector>

#include "model/network_state.h"
#include "runtime/engine/sharing.h"
#include "runtime/plan/memory.h"

namespace convlet {

/// The one all-reduce of a training step. It carries the gradients, batch norm's running
/// statistics, the running loss and a flag that asks to stop. All ranks then make the same update.
class Exchange {
 public:
  Exchange(ProcessGroup& processes, const NetworkState& model);

  /// Before a step's first micro-batch.
  void begin(Memory& memory) const;
  /// After its last. `part` is how much of the batch this rank had, from 0 to 1.
  void finish(Memory& memory, Region gradients, double part);

  /// Returns whether any rank had asked to stop by the last step. This rank's own request is sent
  /// with the next step.
  bool agree_to_stop(bool wished);

  ProcessGroup& processes;

 private:
  struct Stretch {
    int offset;
    int size;
  };

  int parameter_size_;
  std::vector<Stretch> statistics_;  // those that training changes
  std::vector<float> message_;
  bool wished_ = false;
};

}  // namespace convlet
