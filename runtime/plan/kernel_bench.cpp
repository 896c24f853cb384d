#include "runtime/plan/kernel_bench.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

namespace convlet {
namespace {

/// Random numbers that input `index` can take. A large tensor repeats them with a prime period.
std::vector<float> random_values(const Problem& problem, std::size_t index) {
  constexpr int period = 65'521;
  // The second input is scaled so that the results are about 1. The later ones are positive, since
  // one may be a variance.
  const double terms = std::max(1.0, flops(problem) / 2 / problem.outputs[0].size());
  const double scale = index == 1 ? 1 / std::sqrt(terms) : 1;
  const Fused* unpool = problem.entry<op::MaxPoolGrad>();
  const bool is_argmax = unpool != nullptr && index == unpool->first_input;
  std::mt19937 random(index);
  std::uniform_real_distribution<double> unit;
  std::vector<float> values(std::min<std::size_t>(period, problem.inputs[index].size()));
  for (float& value : values) {
    const double u = unit(random);
    value = static_cast<float>(
        is_argmax   ? std::floor(u * std::get<op::MaxPoolGrad>(unpool->op).window.area())
        : index < 2 ? scale * (2 * u - 1)
                    : 0.5 + u);
  }
  return values;
}

}  // namespace

KernelBench::KernelBench(const Problem& problem, Device& device)
    : problem_(problem), device_(device) {
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    const std::size_t bytes = device.bytes(problem.inputs[i]);
    std::byte* const start = inputs_.emplace_back(device.allocate(bytes)).get();
    if (problem.inputs[i].dtype != DType::real) continue;  // 0 is a valid label or index
    const std::vector<float> values = random_values(problem, i);
    const std::size_t piece = sizeof(float) * values.size();
    for (std::size_t done = 0; done < bytes; done += piece)
      device.upload(start + done, values.data(), std::min(piece, bytes - done));
  }
  device.synchronize();
}

KernelBench::Loaded KernelBench::load(const Kernel& kernel) const {
  Loaded loaded;
  const auto zeros = [&](std::size_t bytes) {
    return loaded.blocks.emplace_back(device_.allocate(bytes)).get();
  };
  Buffers& buffers = loaded.buffers;
  buffers = {.workspace = zeros(kernel.workspace_bytes), .packed = zeros(kernel.packed_bytes)};
  for (std::size_t i = 0; i < inputs_.size(); ++i) buffers.inputs[i] = inputs_[i].get();
  for (std::size_t i = 0; i < problem_.outputs.size(); ++i)
    buffers.outputs[i] = zeros(device_.bytes(problem_.outputs[i]));
  if (kernel.packed_bytes > 0) kernel.pack(buffers);
  return loaded;
}

KernelBench::Outputs KernelBench::outputs_of(const Kernel& kernel) const {
  const Loaded loaded = load(kernel);
  kernel.run(loaded.buffers);
  // A max-pool's argmax is left out, since rounding decides it in a near tie.
  Outputs outputs(problem_.find<op::MaxPool>() != nullptr ? 1 : problem_.outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].resize(device_.bytes(problem_.outputs[i]) / sizeof(float));
    device_.download(outputs[i].data(), loaded.buffers.outputs[i],
                     sizeof(float) * outputs[i].size());
  }
  return outputs;
}

bool KernelBench::agree(const Outputs& a, const Outputs& b, float tolerance) {
  return std::ranges::equal(a, b, [&](const std::vector<float>& x, const std::vector<float>& y) {
    float largest = 0;
    for (const float value : x)
      if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
    return std::ranges::equal(
        x, y, [&](float u, float v) { return std::abs(u - v) <= tolerance * largest; });
  });
}

double KernelBench::seconds_of(const Kernel& kernel, double best) const {
  const Loaded loaded = load(kernel);
  const auto run_once = [&] { kernel.run(loaded.buffers); };
  device_.time(run_once);  // the first run loads the kernel
  const double once = device_.time(run_once);
  constexpr double long_enough = 0.002;
  if (once > std::max(3 * best, long_enough)) return once;

  // Small kernels are timed many at once, or launch overhead would hide their differences.
  const int runs = static_cast<int>(std::clamp(long_enough / once, 1.0, 10.0));
  const std::function<void()> run_all = [&] {
    for (int i = 0; i < runs; ++i) run_once();
  };
  const std::function<void()> recording = device_.record(run_all);
  double least = std::numeric_limits<double>::infinity();
  for (int attempt = 0; attempt < 3; ++attempt)
    least = std::min(least, device_.time(recording ? recording : run_all) / runs);
  // A kernel that cannot be recorded keeps the whole step from running as a CUDA graph, so it gets
  // a penalty.
  constexpr double graph_seconds = 1e-4;
  return least + (recording || device_.is_host() ? 0 : graph_seconds);
}

}  // namespace convlet
