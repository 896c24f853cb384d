#include "app/diagnose/bug_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/check/trial.h"
#include "runtime/engine/ladder.h"
#include "runtime/plan/tuner.h"
#include "runtime/system/platform.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

bool is_library(std::string_view name) {
  return name.ends_with(".dll") ||
         (name.starts_with("lib") && (name.ends_with(".so") || contains(name, ".so.")));
}

/// Removes folders, which may hold a user's name. They may also hold spaces, so everything from the
/// start of a path to the end of its clause is dropped, except for a library's file name.
std::string without_folders(std::string_view text) {
  if (const std::size_t end = text.find(": "); end != std::string_view::npos)
    return without_folders(text.substr(0, end)) + ": " + without_folders(text.substr(end + 2));
  if (const std::size_t value = text.find("_PATH ("); value != std::string_view::npos)
    return std::string(text.substr(0, value)) + "_PATH";
  const std::size_t first = text.find_first_of("/\\");
  if (first == std::string_view::npos) return std::string(text);
  const std::string_view rest = text.substr(text.find_last_of("/\\") + 1);
  return fmt::format("{}{}", text.substr(0, text.find_last_of(' ', first) + 1),
                     is_library(rest.substr(0, rest.find(' '))) ? rest : "a folder");
}

std::string speed_on(OpenDevice& open) try {
  constexpr int batch_size = 128;
  const std::string text = "conv(32,3) relu maxpool(2) conv(64,3) relu maxpool(2) dropout(0.5)";
  Device& device = *open.device;
  PlanOptions options{.workspace_limit = 256 << 20};
  if (!device.is_host())
    options.rank = [&](const Problem& problem, std::vector<Kernel>& kernels) {
      rank_by_time(problem, kernels, device, {options.workspace_limit});
    };
  Trial trial({"speed", {1, 28, 28}, batch_size, text.c_str()}, Mode::train, device, options);
  const std::array<const Plan*, 2> step{trial.plans.data(), &trial.plans[1]};
  const auto seconds_for = [&](int steps) {
    return device.time([&] {
      for (int i = 0; i < steps; ++i) trial.memory.run_as_one(step);
    });
  };
  device.time([&] { trial.dry_run(); });
  seconds_for(1);
  const int steps = static_cast<int>(std::clamp(0.2 / seconds_for(1), 1.0, 200.0));
  return fmt::format("{:.0f}", batch_size * steps / seconds_for(steps));
} catch (const DeviceError& error) {
  return without_folders(error.what());
}

}  // namespace

std::string bug_report(const Diagnosis& diagnosis, const cuda::Survey& survey,
                       const DeviceOptions& options, const SelfTest* tested) {
  std::string report =
      fmt::format("## Convlet {} on {}\n\n", CONVLET_VERSION, on_windows ? "Windows" : "Linux");
  for (const Check& check : diagnosis.checks)
    report += fmt::format("- {} {}: {}\n", check.ok ? "ok" : "**no**", check.name,
                          without_folders(check.detail));

  report +=
      "\n## Speed\n\nTraining a net like `small-cnn`, in batches of 128.\n\n"
      "| Rung | Device | Images a second |\n|---|---|--:|\n";
  for (cuda::Survey lower = survey;;) {
    OpenDevice open(options, lower);
    report += fmt::format("| {} | {} | {} |\n", open.info.rung, open.info.detail, speed_on(open));
    if (!lower.setup) break;
    if (!lower.setup->step_down()) lower.setup.reset();
  }

  if (tested == nullptr) return report;
  report += fmt::format(
      "\n## Errors on {}\n\nFor each kernel, the largest of any case that it ran in, relative to a "
      "tensor's largest value.\n\n| Kernel | Error |\n|---|--:|\n",
      diagnosis.device.detail);
  for (const auto& [kernel, error] : tested->errors)
    report += fmt::format("| {} | {:.1e} |\n", kernel, error);
  return report;
}

}  // namespace convlet
