#include "convlet/doctor.h"

#include <fmt/core.h>

#include "app/diagnose/bug_report.h"
#include "runtime/cpu/cpu.h"
#include "runtime/cuda/survey.h"
#include "runtime/engine/ladder.h"
#include "runtime/system/machine.h"
#include "runtime/system/text.h"
#include "runtime/system/units.h"

namespace convlet {

Diagnosis diagnose(const DoctorOptions& options) {
  const cuda::Survey survey = cuda::survey(options.device, true);
  DeviceOptions automatic = options.device;
  automatic.name = "auto";
  automatic.precision = Precision::fp32;  // the self-test's tolerance needs fp32
  const OpenDevice open(automatic, survey);

  const std::string cpu = OpenDevice(automatic, {}).info.detail;
  Diagnosis diagnosis{
      open.info,
      {{"cpu", true, fmt::format("{}, {} of memory", cpu, format_bytes(usable_memory())), {}}}};
  diagnosis.checks.insert(diagnosis.checks.end(), survey.checks.begin(), survey.checks.end());

  std::optional<SelfTest> on_device;
  const auto test = [&](Device& device) {
    SelfTest result = self_test(device);
    if (!diagnosis.checks.emplace_back(result.check).ok) diagnosis.self_test_failed = true;
    if (!on_device || !device.is_host()) on_device = std::move(result);
  };
  for (const std::string& set :
       options.self_test ? usable_instruction_sets() : std::vector<std::string>()) {
    if (set != "amx") test(*make_cpu_device(2, set));  // AMX serves only bf16
    if (const auto rounding = make_cpu_device(2, set, true);
        contains(rounding->detail(), "and bf16") &&
        !diagnosis.checks.emplace_back(self_test_in_bf16(*rounding)).ok)
      diagnosis.self_test_failed = true;
  }
  if (options.self_test && !open.device->is_host()) test(*open.device);
  if (options.report)
    diagnosis.report = bug_report(diagnosis, survey, automatic, on_device ? &*on_device : nullptr);
  return diagnosis;
}

}  // namespace convlet
