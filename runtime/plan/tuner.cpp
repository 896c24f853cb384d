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

/// All that a kernel's time depends on.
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

double measure(const Problem& problem, const Kernel& kernel, Device& device) {
  std::vector<Device::Block> blocks;
  const auto zeros = [&](std::size_t bytes) {
    return blocks.emplace_back(device.allocate(bytes)).get();
  };
  Buffers buffers{.workspace = zeros(kernel.workspace_bytes), .packed = zeros(kernel.packed_bytes)};
  for (std::size_t i = 0; i < problem.inputs.size(); ++i)
    buffers.inputs[i] = zeros(device.bytes(problem.inputs[i]));
  for (std::size_t i = 0; i < problem.outputs.size(); ++i)
    buffers.outputs[i] = zeros(device.bytes(problem.outputs[i]));

  const std::function<void()> run = [&] { kernel.run(buffers); };
  device.time(run);  // loads it
  // Timed as it will run. Launched one by one, small kernels would all seem equally slow.
  const std::function<void()> recording = device.record(run);
  const auto seconds_each = [&](int runs) {
    return device.time([&] {
      for (int i = 0; i < runs; ++i) (recording ? recording : run)();
    }) / runs;
  };
  seconds_each(1);
  const double once = seconds_each(1);
  constexpr double enough = 0.005;
  return once > enough
             ? once
             : std::min(once, seconds_each(static_cast<int>(std::min(10.0, enough / once))));
}

double time_of(const Problem& problem, const Kernel& kernel, Device& device) {
  const std::string key = cache_key(problem, kernel, device);
  if (const auto known = parse_number<double>(recall(key).value_or(""))) return *known;
  try {
    const double seconds = measure(problem, kernel, device);
    remember(key, fmt::format("{}", seconds));
    return seconds;
  } catch (const OutOfMemory&) {
    return never;
  } catch (DeviceError& error) {
    error.kernel = kernel.name;
    throw;
  }
}

}  // namespace

void rank_by_time(const Problem& problem, std::vector<Kernel>& kernels, Device& device,
                  std::size_t workspace_limit) {
  const auto too_large = [&](const Kernel& kernel) {
    return kernel.workspace_bytes > workspace_limit;
  };
  const std::span fitting(std::stable_partition(kernels.begin(), kernels.end(), too_large),
                          kernels.end());
  // On the CPU a gradient behind a pool takes as long as it has nonzeros, so zeros would say
  // nothing.
  if (fitting.size() < 2 || (device.is_host() && problem.find<op::MaxPoolGrad>() != nullptr))
    return;
  std::map<std::string, double> seconds;
  for (const Kernel& kernel : fitting) seconds[kernel.name] = time_of(problem, kernel, device);
  std::ranges::stable_sort(fitting, {}, [&](const Kernel& kernel) { return seconds[kernel.name]; });
}

}  // namespace convlet
