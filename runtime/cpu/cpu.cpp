#include "runtime/cpu/cpu.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/cpu/offers.h"
#include "runtime/system/fail.h"
#include "runtime/system/stopwatch.h"

namespace convlet {
namespace {

struct InstructionSet {
  std::string_view name;
  std::string_view title;
  cpu::KernelSet kernels;
  bool has_bf16 = false;
};

std::vector<InstructionSet> instruction_sets() {
  std::vector<InstructionSet> sets;
#ifdef __x86_64__
  // These also check that the operating system saves the wide registers.
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
    sets.push_back({"avx512", "AVX-512", cpu::avx512::kernel_set,
                    static_cast<bool>(__builtin_cpu_supports("avx512bf16"))});
  if (avx2) sets.push_back({"avx2", "AVX2", cpu::avx2::kernel_set});
  sets.push_back({"sse2", "SSE2", cpu::baseline::kernel_set});
#elif defined(__aarch64__)
  sets.push_back({"neon", "NEON", cpu::baseline::kernel_set});
#else
  sets.push_back({"baseline", "baseline instructions", cpu::baseline::kernel_set});
#endif
  return sets;
}

class CpuDevice final : public HostDevice {
 public:
  CpuDevice(int threads, InstructionSet set, bool bf16)
      : pool_(threads), set_(set), wants_bf16_(bf16) {}

  std::string name() const override { return "cpu"; }
  std::string detail() const override {
    const char* precision = !wants_bf16_ ? "" : set_.has_bf16 ? " and bf16" : " but no bf16";
    return fmt::format("Eigen with {}{}, {} thread{}", set_.title, precision, pool_.threads(),
                       pool_.threads() == 1 ? "" : "s");
  }

  std::vector<Kernel> candidates(const Problem& problem) override {
    cpu::Offers offers(problem, pool_, wants_bf16_ && set_.has_bf16);
    set_.kernels.offer(offers);
    return std::move(offers.kernels);
  }

  double peak_flops() override {
    const double each = set_.kernels.multiply_adds();
    double best = 0;
    for (int attempt = 0; attempt < 10; ++attempt) {
      const Stopwatch watch;
      pool_.for_each(4 * pool_.threads(),
                     [&](int /*task*/, int /*thread*/) { set_.kernels.multiply_adds(); });
      best = std::max(best, 4 * pool_.threads() * each / watch.seconds());
    }
    return best;
  }

 private:
  cpu::ThreadPool pool_;
  InstructionSet set_;
  bool wants_bf16_;
};

}  // namespace

void cpu::Offers::add(const char* name, Function run, std::size_t workspace_bytes, Function pack,
                      std::size_t packed_bytes) {
  const auto bound = [this](Function function) {
    return [function, problem = problem, &pool = pool](const Buffers& buffers) {
      function({problem, buffers, pool});
    };
  };
  Kernel& kernel = kernels.emplace_back(Kernel{name, workspace_bytes, bound(run), packed_bytes});
  if (packed_bytes > 0) kernel.pack = bound(pack);
}

std::vector<std::string> usable_instruction_sets() {
  std::vector<std::string> names;
  for (const InstructionSet& set : instruction_sets()) names.emplace_back(set.name);
  return names;
}

std::unique_ptr<Device> make_cpu_device(int threads, std::string_view instruction_set, bool bf16) {
  for (const InstructionSet& set : instruction_sets())
    if (instruction_set.empty() || set.name == instruction_set)
      return std::make_unique<CpuDevice>(threads, set, bf16);
  fail("this CPU has no instruction set '{}'; set CONVLET_CPU to one of {}, or unset it",
       instruction_set, fmt::join(usable_instruction_sets(), ", "));
}

}  // namespace convlet
