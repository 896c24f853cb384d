#pragma once

#include <future>
#include <span>

#include "app/samples/selection.h"
#include "convlet/train.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/engine/ladder.h"

namespace convlet {

/// Assembles an epoch's batches. Another thread prefetches the next batch if that is on disk, and
/// augments it while a GPU trains. The CPU's cores augment between steps, since a further thread
/// would hold them up.
class Loader {
 public:
  /// It keeps references to `order` and `plan`. `order` may change only between epochs.
  Loader(const Selection& order, const TrainPlan& plan, ProcessGroup* processes,
         const OpenDevice& open);

  /// The pixels of this rank's share of a batch of `order`. They are valid until the next call.
  std::span<const std::uint8_t> batch(int epoch, int first, int size);
  /// Call this if the next batch is not the one that follows the last.
  void forget_next() {
    if (filling_.valid()) filling_.get();
  }

 private:
  void fill(Pixels& to, int epoch, int first, int size);
  bool augments_ahead() const { return plan_.augments() && cores_ == nullptr; }
  std::span<std::uint8_t> image_in(Pixels& batch, int i) const;
  /// `batch` starts with the image at `first` in the order.
  void augment_one(Pixels& batch, int i, int epoch, int first) const;

  const Selection& order_;
  const TrainPlan& plan_;
  ProcessGroup* processes_;
  Cores* cores_;  // of the CPU, if that trains
  cpu::ThreadPool pool_;
  Pixels current_;
  Pixels next_;
  std::future<void> filling_;  // last, so that it is waited for before the rest is destroyed
};

}  // namespace convlet
