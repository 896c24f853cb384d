#pragma once

#include <optional>
#include <set>
#include <tuple>

#include "model/batches.h"
#include "model/network_state.h"

namespace convlet {

/// For feeds of each of these counts. It keeps a reference to the model.
Workload inference_workload(const NetworkState& model, Mode mode, DType pixels,
                            const std::set<int>& counts, int batch_size, SideOutputs sides = {},
                            std::optional<ImageShape> shape = {});

/// Each that is set receives one of the SideOutputs, for a batch before its passes.
struct SideVisitors {
  PassVisitor features{};
  PassVisitor single_pass{};
};

/// Calls work(i) for each i below `tasks`, on the cores, or on this thread if they are null.
/// Unlike in Cores::for_each, `work` may throw.
void for_each_on(Cores* cores, int tasks, const std::function<void(int)>& work);

/// Runs models forward on one device. The last one's weights and plans stay there, until a call
/// needs others.
class Runner {
 public:
  Runner(const DeviceOptions& device, int batch_size)
      : open_(open_device_for_jobs(device)), batch_size_(batch_size) {}

  /// Says how long the job is that the next runs are part of. The longest so far with as many
  /// passes decides whether a GPU is opened, and whether its kernels are tuned.
  void expect(const JobSize& job);
  /// See OpenDevice::with_cpu_fallback. Every run must be inside such work.
  auto with_cpu_fallback(const auto& work) { return open_.with_cpu_fallback(work); }

  /// Runs all the passes over one batch before the next batch. Batches may be smaller than was
  /// asked for, if memory is short.
  void run(const NetworkState& model, Mode mode, const Feed& feed, Passes passes,
           const PassVisitor& visit, const SideVisitors& visit_sides = {});
  /// Frees its memory, and lends the device for other work until the next run.
  OpenDevice& lend_device();
  /// The process is about to take this much more, which the next plan must leave room for.
  void leave_room(std::size_t bytes);

  const DeviceInfo& device() const { return open_.info; }
  /// For work between the runs. Null on a GPU.
  Cores* cores() const { return open_.device ? open_.device->cores() : nullptr; }

 private:
  using Key = std::tuple<const NetworkState*, Mode, DType, SideOutputs, ImageShape>;

  Engine& engine_for(const Key& key, int count);

  OpenDevice open_;
  int batch_size_;
  JobSize longest_;
  std::size_t room_ = 0;
  Key key_;
  std::set<int> counts_;
  std::optional<Engine> engine_;
};

}  // namespace convlet
