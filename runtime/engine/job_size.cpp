#include "runtime/engine/job_size.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/engine/sharing.h"
#include "runtime/system/environment.h"

namespace convlet {
namespace {

// A laptop's CPU does this much in about a second, which is what loading NVIDIA's libraries and
// making a context take.
constexpr double flops_worth_a_gpu = 1e11;
// Tuning runs about 15 candidates of each step 5 to 30 times.
constexpr double runs_worth_tuning = 200;
// A race runs about five batches on each device.
constexpr double batches_worth_a_race = 50;

}  // namespace

JobCost::JobCost(const Workload& workload, const OpenDevice& open)
    : workload_(workload),
      size_(workload.size.value_or(JobSize{})),
      is_long_(!workload.size || environment("CONVLET_LONG_JOBS") == "1") {
  const bool stays_on_cpu = open.device->is_host() && !open.chooses_by_job;
  if (!workload.size || stays_on_cpu) return;
  const Graphs graphs = workload.graphs(1);
  const PlanKey* key = main_key(graphs);
  if (key == nullptr) return;
  flops_ = flops(graphs.at(*key));
  std::string ops;
  for (const Node& node : graphs.at(*key).nodes)
    ops += name_of(node.op) + to_string(node.outputs[0].type.dimensions());
  signature_ = fmt::format("{:08x} in batches of {}", checksum_of(ops), workload.batch_size);
}

double JobCost::samples_worth_a_gpu() const {
  return is_long_
             ? 0
             : flops_worth_a_gpu / std::max(1.0, size_.epochs * flops_.with_passes(size_.passes));
}

double JobCost::samples_worth_tuning(int batch_size) const {
  // A pass counts as the share of the plan that it repeats.
  const double runs_of_a_batch =
      size_.epochs *
      std::max(1.0, flops_.with_passes(size_.passes) / std::max(1.0, flops_.with_passes(1)));
  return is_long_ ? 0 : runs_worth_tuning * batch_size / runs_of_a_batch;
}

bool JobCost::is_worth_a_race() const {
  return is_long_ || size_.epochs * size_.samples / workload_.batch_size >= batches_worth_a_race;
}

bool JobCost::is_worth_tuning(const PlanKey& key, int micro_batch_size) const {
  const bool trains = key.role == PlanKey::gradients;
  const int batch = trains ? key.whole_batch : key.size;
  // The plan for an epoch's last, smaller batch sees only that batch.
  const bool is_for_last = batch < (trains ? workload_.batch_size : micro_batch_size);
  return (is_for_last ? batch : size_.samples) >= samples_worth_tuning(batch);
}

}  // namespace convlet
