#include "convlet/doctor.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/inspect/layer_cases.h"
#include "model/inspect/op_cases.h"
#include "runtime/cpu/cpu.h"
#include "runtime/cuda/survey.h"
#include "runtime/engine/ladder.h"
#include "runtime/reference/reference.h"
#include "runtime/system/fail.h"
#include "runtime/system/machine.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

/// Runs a case with each step's best kernel, then with each one's second best, and so on.
std::string check_case(const TrialCase& layers, Mode mode, Device& device,
                       std::set<std::string>& checked) {
  const auto reference_device = make_reference_device();
  Trial reference(layers, mode, *reference_device);
  const Trial::Outcome expected = reference.outcome();
  for (std::size_t rank = 0, most = 1; rank < most; ++rank) {
    std::string names;
    const auto take_rank = [&](const Problem& problem, std::vector<Kernel>& kernels) {
      if (mode == Mode::train) most = std::max(most, kernels.size());
      if (kernels.empty()) return;
      std::swap(kernels[0], kernels[std::min(rank, kernels.size() - 1)]);
      checked.insert(name(problem) + kernels[0].name);
      if (kernels.size() > 1)
        names += fmt::format("{}{}", names.empty() ? "" : ", ", kernels[0].name);
    };
    Trial trial(layers, mode, device, {.rank = take_rank});
    if (rank == 0) trial.dry_run();
    if (const std::string fault = disagreement(trial, expected); !fault.empty())
      return fmt::format("{} in `{}`, with {}", fault, layers.layers, names);
  }
  return {};
}

Check self_test(Device& device) {
  std::set<std::string> checked;
  std::string fault;
  try {
    for (const OpCase& row : op_cases())
      // The CPU has its images at hand, and never gathers them.
      if (fault.empty() && !(device.is_host() && std::holds_alternative<op::Gather>(row.op)))
        fault = op_disagreement(row, device, 0);
    for (const TrialCase& layers : layer_cases)
      for (const Mode mode : {Mode::train, Mode::sample})
        if (fault.empty()) fault = check_case(layers, mode, device, checked);
  } catch (const DeviceError& error) {
    fault = fmt::format("{} {}", error.kernel, error.what());
  }
  if (fault.empty())
    return {"self-test",
            true,
            fmt::format("{}: {} kernels agree with the reference", device.detail(), checked.size()),
            {}};
  return {"self-test", false, fmt::format("{}: {}", device.detail(), fault),
          device.is_host()
              ? "report this, and set CONVLET_CPU to an instruction set that passes"
              : fmt::format("report this, and use {} or CONVLET_CUDA_DISABLE meanwhile",
                            option("device", "cpu"))};
}

}  // namespace

Diagnosis diagnose(const DoctorOptions& options) {
  const cuda::Survey survey = cuda::survey(card_ordinal(options.device.name), options.device, true);
  DeviceOptions automatic = options.device;
  automatic.name = "auto";
  automatic.precision = Precision::fp32;  // no other could pass the self-test
  const OpenDevice open(automatic, survey);

  automatic.name = "cpu";
  const std::string cpu = open_device(automatic).info.detail;
  Diagnosis diagnosis{
      open.info,
      {{"cpu", true, fmt::format("{}, {} of memory", cpu, format_bytes(usable_memory())), {}}}};
  diagnosis.checks.insert(diagnosis.checks.end(), survey.checks.begin(), survey.checks.end());
  if (!options.self_test) return diagnosis;

  const auto test = [&](Device& device) {
    if (!diagnosis.checks.emplace_back(self_test(device)).ok) diagnosis.self_test_failed = true;
  };
  for (const std::string& set : usable_instruction_sets())
    if (set != "amx") test(*make_cpu_device(2, set));  // AMX serves only bf16
  if (!open.device->is_host()) test(*open.device);
  return diagnosis;
}

}  // namespace convlet
