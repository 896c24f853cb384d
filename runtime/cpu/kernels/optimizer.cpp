// The optimizers: one pass over the flat buffers of all the parameters.
#include "runtime/cpu/kernels/kernel.h"
#include "runtime/cpu/kernels/kernels.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

/// One thread sums the squares, so that their order is fixed.
void normalize(const Call& call) {
  const float* x = input(call, 0);
  float* y = output(call);
  const int size = call.problem.inputs[0].size();
  constexpr int block = 16 * lanes;
  double squares = 0;
  int i = 0;
  for (; i + block <= size; i += block) {
    Packet sum = broadcast(0);
    for (int k = i; k < i + block; k += lanes) sum = pmadd(load(x + k), load(x + k), sum);
    squares += Eigen::internal::predux(sum);
  }
  for (; i < size; ++i) squares += x[i] * x[i];
  const auto norm = static_cast<float>(__builtin_sqrt(squares));
  const float scale = 1 / (norm < op::Normalize::epsilon ? op::Normalize::epsilon : norm);
  for_packets(call.pool, size, [=](int k, int left) { store(y + k, load(x + k) * scale, left); });
}

void sgd(const Call& call) {
  const auto& op = op_of<op::Sgd>(call.problem);
  const auto momentum = static_cast<float>(op.momentum);
  const auto decay = static_cast<float>(op.weight_decay);
  const auto rate = static_cast<float>(input<StepState>(call, 2)->learning_rate);
  const Buffers buffers = call.buffers;
  for_packets(call.pool, call.problem.inputs[0].size(), [=](int i, int left) {
    const auto in = [&](int k) { return load(static_cast<const float*>(buffers.inputs[k]) + i); };
    Packet direction = in(1) + decay * in(0);
    if (buffers.inputs[3] != nullptr) {
      direction += momentum * in(3);
      store(static_cast<float*>(buffers.outputs[1]) + i, direction, left);
    }
    store(static_cast<float*>(buffers.outputs[0]) + i, in(0) - rate * direction, left);
  });
}

void adam(const Call& call) {
  using op::Adam;
  const auto& op = op_of<Adam>(call.problem);
  const StepState& state = *input<StepState>(call, 2);
  const auto decay = static_cast<float>(op.weight_decay);
  const auto kept = static_cast<float>(1 - state.learning_rate * op.decoupled_decay);
  const auto rate = static_cast<float>(state.learning_rate / state.mean_correction);
  const auto unbias = static_cast<float>(1 / state.variance_correction);
  const Buffers buffers = call.buffers;
  for_packets(call.pool, call.problem.inputs[0].size(), [=](int i, int left) {
    const auto in = [&](int k) { return load(static_cast<const float*>(buffers.inputs[k]) + i); };
    const auto out = [&](int k) { return static_cast<float*>(buffers.outputs[k]) + i; };
    const Packet w = in(0);
    const Packet g = in(1) + decay * w;
    const Packet mean = in(3) + static_cast<float>(1 - Adam::beta1) * (g - in(3));
    const Packet variance = in(4) + static_cast<float>(1 - Adam::beta2) * (g * g - in(4));
    const Packet size = psqrt<Packet>(variance * unbias) + static_cast<float>(Adam::epsilon);
    store(out(0), kept * w - rate * mean / size, left);
    store(out(1), mean, left);
    store(out(2), variance, left);
  });
}

}  // namespace

void offer(const op::Normalize& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", normalize);
}
void offer(const op::Sgd& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", sgd);
}
void offer(const op::Adam& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", adam);
}

}  // namespace convlet::cpu::CONVLET_ISA
