#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace convlet {

class ProcessGroup;

/// The precision of the inputs of products. Lower is faster. Sums and weights always stay in fp32.
enum class Precision {
  fp32,
  tf32,  ///< 10 bits of mantissa, with cuDNN and cuBLAS on Ampere and later
  bf16,  ///< 7 bits, on a CPU with AVX-512 BF16. A GPU uses tf32 instead
};

/// Where to run, and within what limits.
struct DeviceOptions {
  std::string name = "auto";  ///< "auto", "cpu", "cuda", "cuda:N" or "reference"
  int threads = 0;            ///< on the CPU; 0 takes the cores that this process may use

  /// In bytes: the process's peak resident memory on the CPU, and what it allocates on a GPU.
  std::optional<std::size_t> memory_limit{};
  std::optional<std::size_t> workspace_limit{};  ///< in bytes, for any one kernel
  /// Lets batch norm compute its statistics on part of a batch. Training may then split a batch
  /// that does not fit, and a process group gets no warning.
  bool split_batchnorm = false;

  bool tune = false;  ///< choose the CPU's kernels by timing them, as a GPU's are for a long job
  Precision precision = Precision::fp32;

  /// GPU libraries are tried in a child process first, where a crash does no harm. This is the
  /// program to run for that. If empty: $CONVLET_PROBE, or else `convlet` on the PATH.
  std::filesystem::path probe_program{};

  bool fuse = true;  ///< without it every op is a step of its own, which shows what fusion buys

  ProcessGroup* processes = nullptr;  ///< the processes to share the work with, if any

  /// In place of probe_program: a program and its leading arguments, as {"python", "-m",
  /// "convlet"}.
  std::vector<std::string> probe_command{};
  /// Where to look for cuBLAS and cuDNN in place of the usual places, unless CONVLET_CUDA_PATH is
  /// set. The folder that `doctor` advises is searched after these.
  std::vector<std::filesystem::path> library_folders{};

  /// Called while kernels are being timed, with how many of the plans' steps are done.
  std::function<void(std::size_t done, std::size_t total)> on_tuning{};

  /// A DatasetOptions::max_memory that leaves nearly all of memory_limit for the work.
  std::optional<std::size_t> image_memory() const {
    return memory_limit ? std::optional(*memory_limit / 64) : std::nullopt;
  }
};

/// Where something ran, and why there.
struct DeviceInfo {
  std::string name;    ///< "cpu", "cuda:N" or "reference"
  std::string detail;  ///< "Eigen with AVX2, 8 threads"
  std::string reason;  ///< why no faster device is used; empty if this one was asked for
  std::string rung;    ///< "cudnn", "cublas", "driver" or "cpu"
  std::string memory;  ///< how the work was fitted into memory, if there is anything to say
};

/// One thing that was looked at in the search for a device.
struct Check {
  std::string name;
  bool ok = false;
  std::string detail;
  std::string fix;  ///< empty if there is nothing to do
};

/// The child's side of DeviceOptions::probe_program and probe_command. To be its own probe, a
/// program whose first argument is "--probe" passes the others here, prints the result, and exits
/// with 0.
std::string probe(const std::vector<std::string>& arguments);

}  // namespace convlet
