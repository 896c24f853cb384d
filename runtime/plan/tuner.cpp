#include "runtime/plan/tuner.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "runtime/plan/kernel_bench.h"
#include "runtime/system/cache.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();
/// Stored in place of the time of a kernel whose results are wrong.
constexpr std::string_view wrong_mark = "wrong";

/// Everything that a kernel's time depends on.
std::string cache_key(const Problem& problem, const Kernel& kernel, const Device& device) {
  std::string key = fmt::format("time of {} by {} on {} {}", name(problem), kernel.name,
                                device.detail(), device.driver_version());
  key += shapes_of(problem);
  const auto add = [&](const op::Conv& conv) {
    for (const WindowAxis& s : {conv.window.y, conv.window.x})
      key += fmt::format(" {},{},{},{}", s.stride, s.dilation, s.pad_before, s.pad_after);
  };
  if (const auto* conv = std::get_if<op::Conv>(&problem.op)) add(*conv);
  if (const auto* grad = std::get_if<op::ConvGradInput>(&problem.op)) add(grad->conv);
  if (const auto* grad = std::get_if<op::ConvGradWeight>(&problem.op)) add(grad->conv);
  return key;
}

/// Runs `work`, and says whether that succeeded. It throws only if the device has crashed.
bool attempt(const Problem& problem, const Kernel* kernel, Device& device, const auto& work) try {
  work();
  return true;
} catch (DeviceError& error) {
  if (!device.has_crashed()) return false;
  if (kernel != nullptr) error.blame(problem, *kernel);
  throw;
}

/// Kernels whose outputs agree.
struct Agreeing {
  KernelBench::Outputs outputs;
  std::set<const Kernel*> kernels{};

  bool has_own() const { return !std::ranges::all_of(kernels, &Kernel::from_library); }
  /// The group with the most sources (cuDNN, cuBLAS, Convlet) is right. In a tie, it is the one
  /// with a kernel of Convlet's own, since those are tested against the reference.
  auto credit() const {
    std::set<std::string> sources;
    for (const Kernel* kernel : kernels)
      sources.insert(kernel->name.substr(0, kernel->name.find(' ')));
    return std::tuple(sources.size(), has_own(), kernels.size());
  }
};

/// For each kernel that runs, whether its outputs are right. Empty if only libraries' kernels run.
std::map<const Kernel*, bool> check_outputs(const Problem& problem, std::span<const Kernel> kernels,
                                            const KernelBench& bench, Device& device,
                                            float tolerance) {
  std::vector<Agreeing> groups;
  for (const Kernel& kernel : kernels) {
    KernelBench::Outputs outputs;
    if (!attempt(problem, &kernel, device, [&] { outputs = bench.outputs_of(kernel); })) continue;
    const auto same = std::ranges::find_if(groups, [&](const Agreeing& group) {
      return KernelBench::agree(group.outputs, outputs, tolerance);
    });
    (same != groups.end() ? *same : groups.emplace_back(Agreeing{std::move(outputs)}))
        .kernels.insert(&kernel);
  }
  if (std::ranges::none_of(groups, &Agreeing::has_own)) return {};
  const auto right = std::ranges::max_element(groups, {}, &Agreeing::credit);
  std::map<const Kernel*, bool> is_right;
  for (const Agreeing& group : groups)
    for (const Kernel* kernel : group.kernels) is_right[kernel] = &group == &*right;
  return is_right;
}

/// By each kernel's name: its seconds, or wrong_mark. Those that fail to run are left out. The
/// kernels after the first `timed` only serve as a check on the others.
std::map<std::string, std::string> measure(const Problem& problem, std::span<const Kernel> kernels,
                                           std::size_t timed, Device& device,
                                           const TunerOptions& options) {
  std::map<std::string, std::string> results;
  for (const Kernel& kernel : kernels.first(timed))
    if (std::optional<std::string> known = settled(cache_key(problem, kernel, device)))
      results[kernel.name] = std::move(*known);
  if (results.size() == timed) return results;

  if (options.on_measuring) options.on_measuring();
  std::optional<KernelBench> bench;
  attempt(problem, nullptr, device, [&] { bench.emplace(problem, device); });
  if (!bench) return results;
  const auto is_right = check_outputs(problem, kernels, *bench, device, options.tolerance);
  double best = never;
  for (const Kernel& kernel : kernels.first(timed)) {
    if (!results.contains(kernel.name) && is_right.contains(&kernel))
      attempt(problem, &kernel, device, [&] {
        results[kernel.name] =
            settle(cache_key(problem, kernel, device),
                   is_right.at(&kernel) ? fmt::format("{}", bench->seconds_of(kernel, best))
                                        : std::string(wrong_mark));
      });
    if (results.contains(kernel.name))
      best = std::min(best, parse_number<double>(results.at(kernel.name)).value_or(never));
  }
  return results;
}

}  // namespace

std::vector<std::string> rank_by_time(const Problem& problem, std::vector<Kernel>& kernels,
                                      Device& device, const TunerOptions& options) {
  // On the CPU, the time of a gradient behind a max-pool depends on how many of its inputs are 0,
  // so timing it on random inputs would mislead.
  if (device.is_host() && problem.find<op::MaxPoolGrad>() != nullptr) return {};
  const auto first = std::stable_partition(
      kernels.begin(), kernels.end(),
      [&](const Kernel& kernel) { return kernel.workspace_bytes > options.workspace_limit; });
  const auto last = std::stable_partition(first, kernels.end(), std::not_fn(&Kernel::last_resort));
  const std::span timed(first, last);
  // Libraries are always checked against a kernel of Convlet's own, even a slow one.
  const bool needs_slow_one =
      last != kernels.end() && std::ranges::all_of(timed, &Kernel::from_library);
  const std::span compared(first, last + (needs_slow_one ? 1 : 0));
  if (compared.size() < 2) return {};

  auto results = measure(problem, compared, timed.size(), device, options);
  std::ranges::stable_sort(timed, {}, [&](const Kernel& kernel) {
    return parse_number<double>(results[kernel.name]).value_or(never);
  });
  std::vector<std::string> wrong;
  std::erase_if(kernels, [&](const Kernel& kernel) {
    const std::string& result = results[kernel.name];
    if (result == wrong_mark) wrong.push_back(kernel_id(problem, kernel));
    const bool is_unchecked = result.empty() && kernel.workspace_bytes <= options.workspace_limit;
    return result == wrong_mark || (is_unchecked && kernel.from_library);
  });
  return wrong;
}

bool rank_without_timing(std::vector<Kernel>& kernels, std::size_t workspace_limit) {
  return std::stable_partition(kernels.begin(), kernels.end(), [&](const Kernel& kernel) {
           return !kernel.from_library && !kernel.last_resort &&
                  kernel.workspace_bytes <= workspace_limit;
         }) != kernels.begin();
}

}  // namespace convlet
