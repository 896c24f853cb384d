#pragma once

#include <future>
#include <span>

#include "app/samples/selection.h"
#include "convlet/train.h"
#include "runtime/cpu/thread_pool.h"

namespace convlet {

/// Assembles an epoch's batches. If that needs disk reads or augmentation, the next batch is
/// prefetched on another thread.
class Loader {
 public:
  /// It keeps references to `order` and `plan`. `order` may change only between epochs.
  Loader(const Selection& order, const TrainPlan& plan, ProcessGroup* processes, int threads);

  /// The pixels of this rank's share of a batch of `order`. They are valid until the next call.
  std::span<const std::uint8_t> batch(int epoch, int first, int size);

 private:
  void fill(Pixels& to, int epoch, int first, int size);

  const Selection& order_;
  const TrainPlan& plan_;
  ProcessGroup* processes_;
  cpu::ThreadPool pool_;
  Pixels current_;
  Pixels next_;
  std::future<void> filling_;  // last, so that it is waited for before the rest is destroyed
};

}  // namespace convlet
