#include "cli/mpi_group.h"

#ifdef CONVLET_MPI
#include <mpi.h>
#endif

#include <algorithm>
#include <array>
#include <optional>
#include <thread>

#include "convlet/process_group.h"
#include "runtime/system/environment.h"
#include "runtime/system/fail.h"
#include "runtime/system/machine.h"
#include "runtime/system/text.h"

namespace convlet::cli {
namespace {

/// Starting MPI takes a while, so it is skipped if there is only one process.
bool launched_with_others() {
  return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}, [](const char* name) {
    return parse_number<int>(environment(name)) > 1;
  });
}

}  // namespace

#ifdef CONVLET_MPI

namespace {

class MpiGroup final : public ProcessGroup {
 public:
  MpiGroup() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    MPI_Comm machine{};
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_size(machine, &on_this_machine);
    MPI_Comm_rank(machine, &local_rank_);
    MPI_Comm_free(&machine);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  int local_rank() const override { return local_rank_; }
  void sum(std::span<float> values) override { all_reduce(values, MPI_FLOAT); }
  void sum(std::span<double> values) override { all_reduce(values, MPI_DOUBLE); }

  int on_this_machine = 1;

 private:
  static void all_reduce(auto values, MPI_Datatype type) {
    for (int count = 0; !values.empty(); values = values.subspan(count)) {
      count = static_cast<int>(std::min<std::size_t>(values.size(), 1 << 27));
      MPI_Allreduce(MPI_IN_PLACE, values.data(), count, type, MPI_SUM, MPI_COMM_WORLD);
    }
  }

  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;
};

std::optional<MpiGroup> processes;

}  // namespace

bool has_mpi() { return true; }

void join_processes() {
  // Slurm's PMIx gives this process's rank, but not the number of ranks.
  if (launched_with_others() || !environment("PMIX_RANK").empty()) processes.emplace();
  if (launched_with_others() && processes.value().size() == 1)
    fail(
        "this mpirun is not from the MPI that Convlet was built with, so every rank would do the "
        "same work; use that MPI's mpirun, or build Convlet again");
}

void leave_processes(int status) {
  if (processes && status != 0) MPI_Abort(MPI_COMM_WORLD, status);
  if (processes) MPI_Finalize();
}

int rank() { return processes ? processes->rank() : 0; }

DeviceOptions with_processes(DeviceOptions options) {
  if (!processes || processes->size() == 1) return options;
  options.processes = &*processes;
  const int fair_part =
      static_cast<int>(std::thread::hardware_concurrency()) / processes->on_this_machine;
  if (options.threads == 0) options.threads = std::clamp(fair_part, 1, usable_cores());
  return options;
}

#else

bool has_mpi() { return false; }

void join_processes() {
  if (launched_with_others() || rank() > 0)
    fail(
        "this build has no MPI, so every rank would do the same work; run it without mpirun, or "
        "install MPI's headers (libopenmpi-dev) and build it again");
}
void leave_processes(int /*status*/) {}
int rank() {
  return parse_number<int>(environment("PMIX_RANK"))
      .value_or(parse_number<int>(environment("PMI_RANK")).value_or(0));
}
DeviceOptions with_processes(DeviceOptions options) { return options; }

#endif

}  // namespace convlet::cli
