// Fits work into the memory there is: first by giving up packed weights and workspace, then by
// splitting the batch.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <optional>

#include "runtime/engine/ladder.h"
#include "runtime/plan/memory.h"

namespace convlet {

/// Names one of the plans of a job.
struct PlanKey {
  enum Role : std::uint8_t {
    gather,
    gradients,
    keep_gradients,
    add_gradients,
    update,
    inference,
    features,
    tally
  };

  Role role;
  int size = 0;         // of the micro-batch it runs on
  int whole_batch = 0;  // that a micro-batch's gradients are a share of

  auto operator<=>(const PlanKey&) const = default;  // NOLINT(modernize-use-nullptr)
};
using Graphs = std::map<PlanKey, Graph>;

/// How much there is to do.
struct JobSize {
  double samples = 0;  // in each epoch
  int epochs = 1;
  int passes = 1;  // of MC dropout
};

struct Workload {
  int batch_size = 0;
  /// False where batch norm would give other results in micro-batches.
  bool may_split = true;
  /// Host memory that the process will allocate outside the plans. It counts against a limit on the
  /// CPU.
  std::size_t host_bytes = 0;
  /// The job's graphs, if batches are cut into micro-batches of at most this size.
  std::function<Graphs(int micro_batch_size)> graphs{};
  /// Extra graphs, which are used if all the images fit on a GPU.
  std::function<Graphs(int micro_batch_size)> resident_graphs{};
  /// Lets kernels pack the weights once, if there is room for that.
  bool constant_weights = false;
  /// Extra graphs, which are used if a GPU has room to sum the passes of MC dropout itself.
  std::function<Graphs(int micro_batch_size)> tally_graphs{};
  /// If it is unknown, the job counts as a long one.
  std::optional<JobSize> size{};
  /// If set, it replaces batch_size on the CPU.
  std::optional<int> cpu_batch_size{};
};

struct Fit {
  int micro_batch_size = 0;
  bool resident = false;
  std::map<PlanKey, Plan> plans{};
  RegionBytes bytes{};
  /// Outside the regions: the process's on the CPU, the libraries' on a GPU.
  std::size_t held_bytes = 0;
};

/// Plans, and allocates nothing. Steps down the ladder if it must, and says so in open.info.
Fit fit_into_memory(const Workload& workload, OpenDevice& open);

/// A Fit with its memory allocated. On a GPU, every kernel has passed a dry run.
struct Engine {
  /// Plans again if the memory has been taken in the meantime, or if a kernel fails.
  static Engine start(const Workload& workload, OpenDevice& open);

  void run(const PlanKey& key) const { memory.run(fit.plans.at(key)); }

  Fit fit;
  Memory memory;
  /// With this many samples, the job would have been given a GPU, or tuned.
  double outgrown_at = std::numeric_limits<double>::infinity();
};

}  // namespace convlet
