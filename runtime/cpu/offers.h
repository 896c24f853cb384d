// The border between the portable program and kernels/, which is compiled once for each
// instruction set. Only plain data and function pointers cross it. If kernels/ instantiated, say,
// std::vector's growth, the linker could keep its AVX-512 copy for the whole program.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/cpu/thread_pool.h"
#include "runtime/plan/device.h"

namespace convlet::cpu {

/// The precision of the factors in a matrix product. It is bf16 only if the CPU has that and the
/// user allows it.
enum class Arithmetic : std::uint8_t { fp32, bf16, bf16_on_amx };

/// All that a CPU kernel is given.
struct Call {
  const Problem& problem;
  const Buffers& buffers;
  ThreadPool& pool;
  Arithmetic arithmetic;
};

/// Collects the kernels that an instruction set has for one problem.
class Offers {
 public:
  Offers(const Problem& problem, ThreadPool& pool, Arithmetic arithmetic)
      : problem(problem), pool(pool), arithmetic(arithmetic) {}

  using Function = void (*)(const Call&);
  void add(const char* name, Function run, std::size_t workspace_bytes = 0, Function pack = nullptr,
           std::size_t packed_bytes = 0, int line_unit = 1);

  /// If the weights have a very short side, rounding to bf16 takes longer than it saves.
  [[gnu::always_inline]] void use_fp32_if_thin(int inputs, int outputs) {
    if (inputs < 16 || outputs < 16) arithmetic = Arithmetic::fp32;
  }

  const Problem& problem;
  ThreadPool& pool;
  Arithmetic arithmetic;
  std::vector<Kernel> kernels;
};

/// The entry points of one instruction set's kernels.
struct KernelSet {
  void (*offer)(Offers& offers);
  /// Does a few milliseconds of multiply-adds in registers, and returns how many FLOPs that was.
  double (*multiply_adds)();
};

namespace baseline {
extern const KernelSet kernel_set;
}
namespace avx2 {
extern const KernelSet kernel_set;
}
namespace avx512 {
extern const KernelSet kernel_set;
}

}  // namespace convlet::cpu
