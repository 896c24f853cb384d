#include "runtime/engine/race.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/engine/sharing.h"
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

/// The time of a training step, per image. It leaves the memory all zeros, as it found it.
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

const PlanKey* largest_step(const Fit& fit) {
  const PlanKey* largest = nullptr;
  for (const auto& [key, plan] : fit.plans)
    if (key.role == PlanKey::gradients) largest = &key;
  return largest;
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
    const Engine on_cpu = Engine::start(workload, cpu);
    return card_seconds / seconds_for(on_cpu, *largest_step(on_cpu.fit), *cpu.device);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::memory) throw;
    return 0;
  }
}

}  // namespace

std::string why_cpu_is_better(const Workload& workload, const Engine& on_card, OpenDevice& open) {
  const PlanKey* key = largest_step(on_card.fit);
  if (key == nullptr) return {};
  DeviceOptions options = open.options;
  options.name = "cpu";
  OpenDevice cpu = open_device(options);

  std::string steps;
  for (const Step& step : on_card.fit.plans.at(*key).steps)
    steps += name(step.problem) + to_string(step.problem.outputs[0].dimensions());
  const std::string question =
      fmt::format("{} against {} on {:08x}", cpu.info.detail, open.info.detail, checksum_of(steps));
  const std::string answer = settle(question, [&] {
    return fmt::format("{:.1f}", lead_of_cpu(workload, on_card, *key, *open.device, cpu));
  });
  if (parse_number<double>(answer).value_or(0) < clear_lead) return {};
  return fmt::format("this model trains about {} times as fast on the CPU as on the card", answer);
}

}  // namespace convlet
