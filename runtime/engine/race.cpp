#include "runtime/engine/race.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/engine/job_size.h"
#include "runtime/system/cache.h"
#include "runtime/system/machine.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

// The CPU must be this many times as fast, since the step is timed on zeros, which its sparse
// gradient kernels skip.
constexpr double clear_lead = 1.5;
// An upper bound on one core's speed, in the flops of the plain algorithm.
constexpr double most_flops_of_a_core = 1e12;

/// The time of a step, per image. It leaves the memory all zeros, as it found it.
double seconds_for(const Engine& engine, const PlanKey& key, Device& device) {
  const auto seconds_each = [&](int runs) {
    return device.time([&] {
      for (int run = 0; run < runs; ++run) engine.run(key);
    }) / runs;
  };
  // An idle card takes a while to reach its clock rate, and other programs come and go.
  double least = seconds_each(1);
  const int runs = static_cast<int>(std::clamp(0.03 / least, 1.0, 300.0));
  for (int attempt = 0; attempt < (least < 0.3 ? 3 : 1); ++attempt)
    least = std::min(least, seconds_each(runs));
  engine.memory.clear();
  return least / key.size;
}

/// GPU time / CPU time for a step. 0 if the CPU cannot win or cannot be tried.
double lead_of_cpu(const Workload& workload, const Engine& on_card, const PlanKey& key,
                   Device& card, OpenDevice& cpu) {
  double step_flops = 0;
  for (const Step& step : on_card.fit.plans.at(key).steps) step_flops += flops(step.problem);
  const double card_seconds = seconds_for(on_card, key, card);
  if (card_seconds * key.size < clear_lead * step_flops / (most_flops_of_a_core * usable_cores()))
    return 0;
  try {
    const Engine engine = Engine::start(workload, cpu);
    return card_seconds / seconds_for(engine, *main_key(engine.fit.plans), *cpu.device);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::memory) throw;
    return 0;
  }
}

DeviceOptions on_cpu(DeviceOptions options) {
  options.name = "cpu";
  return options;
}

}  // namespace

Race::Race(const DeviceOptions& options, const std::string& gpu, const std::string& job)
    : cpu_(open_device(on_cpu(options))),
      key_(fmt::format("{} against {}{} on {}", cpu_.info.detail, gpu,
                       options.precision == Precision::fp32 ? "" : " in TF32", job)),
      verdict_(settled(key_)) {}

void Race::run_unless_known(const Workload& workload, const Engine& on_card, Device& card) {
  if (const PlanKey* key = main_key(on_card.fit.plans); key != nullptr && !verdict_)
    verdict_ =
        settle(key_, fmt::format("{:.1f}", lead_of_cpu(workload, on_card, *key, card, cpu_)));
}

std::string Race::why_cpu_is_better() const {
  if (!verdict_ || parse_number<double>(*verdict_).value_or(0) < clear_lead) return {};
  return fmt::format("this model runs about {} times as fast on the CPU as on the card", *verdict_);
}

}  // namespace convlet
