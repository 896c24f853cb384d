#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace convlet {

class ProcessGroup;

/// How far the inputs of products may be rounded, for speed. Sums and weights always stay in fp32.
enum class Precision {
  fp32,
  tf32,  ///< to 10 bits, which cuDNN and cuBLAS can on Ampere and later
  bf16,  ///< to 7 bits, which a CPU with AVX-512 BF16 can. A GPU takes it for tf32
};

/// Where to run, and within what limits.
struct DeviceOptions {
  std::string name = "auto";  ///< "auto", "cpu", "cuda", "cuda:N" or "reference"
  int threads = 0;            ///< on the CPU; 0 takes the cores that this process may use

  /// In bytes: the process's peak resident memory on the CPU, and what it allocates on a GPU.
  std::optional<std::size_t> memory_limit{};
  std::optional<std::size_t> workspace_limit{};  ///< in bytes, for any one kernel
  /// Accepts that batch norm sees only part of a batch. Training may then split one that does not
  /// fit, and a ProcessGroup is not warned.
  bool split_batchnorm = false;

  bool tune = false;  ///< choose the CPU's kernels by timing them, as a GPU's always are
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
  /// set.
  std::vector<std::filesystem::path> library_folders{};

  /// A DatasetOptions::max_memory that leaves nearly all of memory_limit for the work.
  std::optional<std::size_t> image_memory() const {
    return memory_limit ? std::optional(*memory_limit / 64) : std::nullopt;
  }
};

/// Where something ran, and why there.
struct DeviceInfo {
  std::string name;    ///< "cpu", "cuda:N" or "reference"
  std::string detail;  ///< "Eigen with AVX2, 8 threads"
  std::string reason;  ///< why nothing faster was taken; empty if it was asked for or is the best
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
