#include "model/check/self_test.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "model/check/layer_cases.h"
#include "model/check/op_cases.h"
#include "runtime/reference/reference.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

/// Runs a case with each step's best kernel, then with each one's second best, and so on.
std::string check_case(const TrialCase& layers, Mode mode, Device& device,
                       std::map<std::string, float>& errors) {
  const auto reference_device = make_reference_device();
  const Trial::Outcome expected = Trial(layers, mode, *reference_device).outcome();
  for (std::size_t rank = 0, most = 1; rank < most; ++rank) {
    std::vector<std::string> chosen, contested;
    const auto take_rank = [&](const Problem& problem, std::vector<Kernel>& kernels) {
      if (mode == Mode::train) most = std::max(most, kernels.size());
      if (kernels.empty()) return;
      if (rank < kernels.size()) std::swap(kernels[0], kernels[rank]);
      chosen.push_back(fmt::format("{}: {}", name(problem), kernels[0].name));
      if (kernels.size() > 1) contested.push_back(kernels[0].name);
    };
    Trial trial(layers, mode, device, {.rank = take_rank});
    if (rank == 0) trial.dry_run();
    const Trial::Outcome actual = trial.outcome();
    float error = 0;
    for (std::size_t t = 0; t < expected.size(); ++t)
      error = std::max(error, relative_error(actual[t].second, expected[t].second));
    for (const std::string& kernel : chosen) errors[kernel] = std::max(errors[kernel], error);
    if (const std::string fault = disagreement(actual, expected, device.is_host()); !fault.empty())
      return fmt::format("{} in `{}`, with {}", fault, layers.layers, fmt::join(contested, "; "));
  }
  return {};
}

}  // namespace

Check self_test_in_bf16(Device& device) {
  constexpr float slack = 300;
  for (const OpCase& row : op_cases())
    if (const std::string fault =
            is_only_for_gpus(row.op) ? "" : op_disagreement(row, device, 0, slack);
        !fault.empty())
      return {"self-test", false, fmt::format("{}: {}", device.detail(), fault),
              fmt::format("report this, and use {} meanwhile", option("precision", "fp32"))};
  return {"self-test",
          true,
          device.detail() + ": every op agrees with the reference, to bf16's precision",
          {}};
}

SelfTest self_test(Device& device) {
  SelfTest result{{"self-test", true, {}, {}}};
  std::string fault;
  const auto check = [&](const auto& test) {
    try {
      if (std::string found = test(); fault.empty()) fault = std::move(found);
    } catch (const DeviceError& error) {
      if (fault.empty()) fault = fmt::format("{} {}", error.kernel, error.what());
    }
  };
  for (const OpCase& row : op_cases())
    if (!device.is_host() || !is_only_for_gpus(row.op))
      check([&] { return op_disagreement(row, device, 0); });
  for (const TrialCase& layers : layer_cases)
    for (const Mode mode : {Mode::train, Mode::sample})
      check([&] { return check_case(layers, mode, device, result.errors); });

  if (fault.empty())
    result.check.detail = fmt::format("{}: {} kernels agree with the reference", device.detail(),
                                      result.errors.size());
  else
    result.check = {"self-test", false, fmt::format("{}: {}", device.detail(), fault),
                    device.is_host()
                        ? "report this, and set CONVLET_CPU to an instruction set that passes"
                        : fmt::format("report this, and use {} or CONVLET_CUDA_DISABLE meanwhile",
                                      option("device", "cpu"))};
  return result;
}

}  // namespace convlet
