#include "runtime/plan/tuner.h"

#include <fmt/core.h>

#include <algorithm>

#include <limits>
#include <map>

#include "runtime/system/cache.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();

/// Everything that a kernel's time depends on.
std::string cache_key(const Problem& problem, const Kernel& kernel, const Device& device) {
  std::string key =
      fmt::format("time of {} by {} on {}", name(problem), kernel.name, device.detail());
  for (const auto* types : {&problem.inputs, &problem.outputs})
    for (const TensorType& type : *types) key += " " + to_string(type.dimensions());
  const auto add = [&](const op::Conv& conv) {
    for (const WindowAxis& s : {conv.window.y, conv.window.x})
      key += fmt::format(" {},{},{},{}", s.stride, s.dilation, s.pad_before, s.pad_after);
  };
  if (const auto* conv = std::get_if<op::Conv>(&problem.op)) add(*conv);
  if (const auto* grad = std::get_if<op::ConvGradInput>(&problem.op)) add(grad->conv);
  if (const auto* grad = std::get_if<op::ConvGradWeight>(&problem.op)) add(grad->conv);
  return key;
}

/// Times a kernel. It stops early if the kernel is far slower than `best`.
double measure(const Problem& problem, const Kernel& kernel, Device& device, double best) {
  std::vector<Device::Block> blocks;
  const auto zeros = [&](std::size_t bytes) {
    return blocks.emplace_back(device.allocate(bytes)).get();
  };
  Buffers buffers{.workspace = zeros(kernel.workspace_bytes), .packed = zeros(kernel.packed_bytes)};
  for (std::size_t i = 0; i < problem.inputs.size(); ++i)
    buffers.inputs[i] = zeros(device.bytes(problem.inputs[i]));
  for (std::size_t i = 0; i < problem.outputs.size(); ++i)
    buffers.outputs[i] = zeros(device.bytes(problem.outputs[i]));

  const auto run_once = [&] { kernel.run(buffers); };
  device.time(run_once);  // the first run loads the kernel
  const double once = device.time(run_once);
  constexpr double long_enough = 0.002;
  if (once > std::max(3 * best, long_enough)) return once;

  // Small kernels are timed many at once, or launch overhead would hide their differences.
  const int runs = static_cast<int>(std::clamp(long_enough / once, 1.0, 10.0));
  const std::function<void()> run_all = [&] {
    for (int i = 0; i < runs; ++i) run_once();
  };
  const std::function<void()> recording = device.record(run_all);
  double least = never;
  for (int attempt = 0; attempt < 3; ++attempt)
    least = std::min(least, device.time(recording ? recording : run_all) / runs);
  // A kernel that cannot be recorded keeps the whole step from running as a CUDA graph, so it gets
  // a penalty.
  constexpr double graph_seconds = 1e-4;
  return least + (recording || device.is_host() ? 0 : graph_seconds);
}

double time_of(const Problem& problem, const Kernel& kernel, Device& device, double best) {
  const std::string seconds = settle(cache_key(problem, kernel, device), [&] {
    try {
      return fmt::format("{}", measure(problem, kernel, device, best));
    } catch (const DeviceError&) {
      device.synchronize();  // this throws again if the whole device has failed
      return std::string();
    }
  });
  return parse_number<double>(seconds).value_or(never);
}

}  // namespace

void rank_by_time(const Problem& problem, std::vector<Kernel>& kernels, Device& device,
                  std::size_t workspace_limit) {
  const auto too_large = [&](const Kernel& kernel) {
    return kernel.workspace_bytes > workspace_limit;
  };
  const auto first = std::stable_partition(kernels.begin(), kernels.end(), too_large);
  const std::span timed(
      first, std::stable_partition(first, kernels.end(), std::not_fn(&Kernel::last_resort)));
  // On the CPU, the time of a gradient behind a max-pool depends on its nonzeros, so timing it on
  // zeros would mislead.
  if (timed.size() < 2 || (device.is_host() && problem.find<op::MaxPoolGrad>() != nullptr)) return;
  std::map<std::string, double> seconds;
  double best = never;
  for (const Kernel& kernel : timed)
    best = std::min(best, seconds[kernel.name] = time_of(problem, kernel, device, best));
  std::ranges::stable_sort(timed, {}, [&](const Kernel& kernel) { return seconds[kernel.name]; });
}

}  // namespace convlet
