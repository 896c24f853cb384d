#include "runtime/engine/race.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/engine/sharing.h"
#include "runtime/system/cache.h"
#include "runtime/system/machine.h"

namespace convlet {
namespace {

// The step is timed on zeros, which flatter the CPU's sparse gradients.
constexpr double clear_lead = 1.5;
// More than any core does, counted as the plain algorithm would.
constexpr double most_flops_of_a_core = 1e12;

/// The least of a few runs. It leaves the memory as it found it, all zeros.
double seconds_for(const Engine& engine, const PlanKey& key, Device& device, double enough) {
  double least = device.time([&] { engine.run(key); });
  for (int run = 0; run < 3 && least < enough; ++run)
    least = std::min(least, device.time([&] { engine.run(key); }));
  engine.memory.clear();
  return least / key.size;
}

const PlanKey* largest_step(const Fit& fit) {
  const PlanKey* largest = nullptr;
  for (const auto& [key, plan] : fit.plans)
    if (key.role == PlanKey::gradients) largest = &key;
  return largest;
}

std::string race(const Workload& workload, const Engine& on_card, const PlanKey& key, Device& card,
                 OpenDevice& cpu) {
  double step_flops = 0;
  for (const Step& step : on_card.fit.plans.at(key).steps) step_flops += flops(step.problem);
  const double card_seconds = seconds_for(on_card, key, card, 1);
  if (card_seconds * key.size < clear_lead * step_flops / (most_flops_of_a_core * usable_cores()))
    return {};
  try {
    const Engine on_cpu = Engine::start(workload, cpu);
    const double cpu_seconds =
        seconds_for(on_cpu, *largest_step(on_cpu.fit), *cpu.device, 4 * card_seconds * key.size);
    if (card_seconds < clear_lead * cpu_seconds) return {};
    return fmt::format("this model trains about {:.1f} times as fast on the CPU as on the card",
                       card_seconds / cpu_seconds);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::memory) throw;
    return {};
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
  std::string answer = recall(question).value_or("");
  if (answer.empty()) {
    answer = race(workload, on_card, *key, *open.device, cpu);
    remember(question, answer.empty() ? "no" : answer);
  }
  return answer == "no" ? "" : answer;
}

}  // namespace convlet
