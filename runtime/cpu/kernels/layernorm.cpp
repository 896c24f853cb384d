// Layer norm and its gradient, a row of channels at a time. A row stays in L1 between the passes
// over it, so the gradient finds the mean and deviation again, and training need not keep them.
#include "runtime/cpu/kernels/kernel.h"
#include "runtime/cpu/kernels/kernels.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

/// The mean over a row of term(c), which gives the packet that starts at channel c.
float mean_over(int channels, const auto& term) {
  Packet sum = broadcast(0);
  int c = 0;
  for (; c + lanes <= channels; c += lanes) sum += term(c);
  float total = Eigen::internal::predux(sum);
  if (c < channels) {
    const Packet tail = term(c);
    for (int lane = 0; lane < channels - c; ++lane) total += tail[lane];
  }
  return total / static_cast<float>(channels);
}

struct NormalizedRow {
  NormalizedRow(const float* row, int channels, double epsilon)
      : x(row), mean(mean_over(channels, [=](int c) { return load(row + c); })) {
    const float variance = mean_over(channels, [&](int c) { return (*this)(c) * (*this)(c); });
    scale = 1 / __builtin_sqrtf(variance + static_cast<float>(epsilon));
  }
  Packet operator()(int c) const { return (load(x + c) - mean) * scale; }

  const float* x;
  float mean;
  float scale = 1;
};

void layer_norm(const Call& call) {
  const int channels = call.problem.inputs[0].c;
  const double epsilon = op_of<op::LayerNorm>(call.problem).epsilon;
  for_ranges(call.pool, call.problem.inputs[0].rows(), channels, [&](Range rows) {
    for (int i = rows.first * channels; i < rows.end * channels; i += channels) {
      const NormalizedRow y(input(call, 0) + i, channels, epsilon);
      float* to = output(call) + i;
      for (int c = 0; c < channels; c += lanes) store(to + c, y(c), channels - c);
    }
  });
}

void layer_norm_grad(const Call& call) {
  const int channels = call.problem.inputs[0].c;
  const double epsilon = op_of<op::LayerNormGrad>(call.problem).epsilon;
  for_ranges(call.pool, call.problem.inputs[0].rows(), channels, [&](Range rows) {
    for (int i = rows.first * channels; i < rows.end * channels; i += channels) {
      const float* dy = input(call, 0) + i;
      const NormalizedRow y(input(call, 1) + i, channels, epsilon);
      const float through_mean = mean_over(channels, [&](int c) { return load(dy + c); });
      const float through_variance =
          mean_over(channels, [&](int c) { return load(dy + c) * y(c); });
      float* dx = output(call) + i;
      for (int c = 0; c < channels; c += lanes)
        store(dx + c, (load(dy + c) - through_mean - y(c) * through_variance) * y.scale,
              channels - c);
    }
  });
}

}  // namespace

void offer(const op::LayerNorm& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", layer_norm);
}
void offer(const op::LayerNormGrad& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", layer_norm_grad);
}

}  // namespace convlet::cpu::CONVLET_ISA
