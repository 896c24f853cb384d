#include "runtime/cpu/cpu.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/cpu/offers.h"
#include "runtime/cpu/run_chain.h"
#include "runtime/system/fail.h"
#include "runtime/system/machine.h"
#include "runtime/system/stopwatch.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace convlet {
namespace {

struct InstructionSet {
  std::string_view name;
  std::string_view title;
  cpu::KernelSet kernels;
  bool has_bf16 = false;
  bool has_amx = false;
};

#ifdef __x86_64__
bool cpu_has_amx() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  constexpr unsigned bf16_and_tiles = 1U << 22 | 1U << 24;
  return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 &&
         (edx & bf16_and_tiles) == bf16_and_tiles;
}
#endif

std::vector<InstructionSet> instruction_sets() {
  std::vector<InstructionSet> sets;
#ifdef __x86_64__
  // These also check that the operating system saves the wide registers.
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
    sets.push_back({"avx512", "AVX-512", cpu::avx512::kernel_set,
                    static_cast<bool>(__builtin_cpu_supports("avx512bf16"))});
  if (!sets.empty() && sets[0].has_bf16 && cpu_has_amx())
    sets.insert(sets.begin(), {"amx", "AVX-512", cpu::avx512::kernel_set, true, true});
  if (avx2) sets.push_back({"avx2", "AVX2", cpu::avx2::kernel_set});
  sets.push_back({"sse2", "SSE2", cpu::baseline::kernel_set});
#elif defined(__aarch64__)
  sets.push_back({"neon", "NEON", cpu::baseline::kernel_set});
#else
  sets.push_back({"baseline", "baseline instructions", cpu::baseline::kernel_set});
#endif
  return sets;
}

class CpuDevice final : public HostDevice, public Cores {
 public:
  CpuDevice(int threads, InstructionSet set, bool bf16)
      : pool_(threads),
        set_(set),
        wants_bf16_(bf16),
        arithmetic_(!bf16 || !set.has_bf16       ? cpu::Arithmetic::fp32
                    : set.has_amx && allow_amx() ? cpu::Arithmetic::bf16_on_amx
                                                 : cpu::Arithmetic::bf16) {}

  std::string name() const override { return "cpu"; }
  std::string detail() const override {
    const char* arithmetic = arithmetic_ == cpu::Arithmetic::bf16_on_amx ? " and bf16 on AMX"
                             : arithmetic_ == cpu::Arithmetic::bf16      ? " and bf16"
                             : wants_bf16_                               ? " but no bf16"
                                                                         : "";
    return fmt::format("Eigen with {}{}, {} thread{}", set_.title, arithmetic, pool_.threads(),
                       pool_.threads() == 1 ? "" : "s");
  }

  std::vector<Kernel> candidates(const Problem& problem) override {
    return offered(problem, pool_);
  }

  Cores* cores() override { return this; }
  int count() const override { return pool_.threads(); }
  void for_each(int tasks, const std::function<void(int)>& work) override {
    pool_.for_each(tasks, [&](int task, int /*thread*/) { work(task); });
  }
  std::vector<Kernel> candidates_for_one(const Problem& problem) override {
    return offered(problem, alone_);
  }
  void run_chain(std::span<const Step> steps, std::span<const Buffers> wholes,
                 std::span<double> seconds) override {
    cpu::run_chain(steps, wholes, pool_, seconds);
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
  std::vector<Kernel> offered(const Problem& problem, cpu::ThreadPool& pool) const {
    cpu::Offers offers(problem, pool, arithmetic_);
    set_.kernels.offer(offers);
    return std::move(offers.kernels);
  }

  cpu::ThreadPool pool_;
  cpu::ThreadPool alone_{1};  // has no state, so every thread can use it at once
  InstructionSet set_;
  bool wants_bf16_;
  cpu::Arithmetic arithmetic_;
};

}  // namespace

void cpu::Offers::add(const char* name, Function run, std::size_t workspace_bytes, Function pack,
                      std::size_t packed_bytes, int line_unit) {
  const auto bound = [this](Function function) {
    return [function, problem = problem, &pool = pool,
            arithmetic = arithmetic](const Buffers& buffers) {
      function({problem, buffers, pool, arithmetic});
    };
  };
  Kernel& kernel = kernels.emplace_back(Kernel{name, workspace_bytes, bound(run), packed_bytes});
  if (packed_bytes > 0) kernel.pack = bound(pack);
  kernel.line_unit = line_unit;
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
