// Each channel's sum, and each channel's scale and bias.
#include "runtime/cpu/kernels/columns.h"
#include "runtime/cpu/kernels/kernels.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

void sum_rows(const Call& call) {
  const float* x = input(call, 0);
  const int channels = call.problem.inputs[0].c;
  sum_columns(
      call, [](int c) { return c; },
      [=](int /*c*/, int i) {
        return TwoPackets{load(x + i), broadcast(0)};
      },
      [&](int c, const TwoPackets& sums) { store(output(call) + c, sums.first, channels - c); });
}

void scale_channels(const Call& call) {
  const float* x = input(call, 0);
  const float* bias = input(call, 2);
  map_columns(
      call,
      [&](int c) {
        return TwoPackets{load(input(call, 1) + c),
                          bias != nullptr ? load(bias + c) : broadcast(0)};
      },
      [=](const TwoPackets& t, int i) { return pmadd(load(x + i), t.first, t.second); });
}

void add_bias(const Call& call) {
  map_columns(
      call, [&](int c) { return load(input(call, 1) + c); },
      [x = input(call, 0)](Packet bias, int i) { return load(x + i) + bias; });
}

}  // namespace

void offer(const op::Scale& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", scale_channels);
}
void offer(const op::AddBias& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", add_bias);
}
void offer(const op::SumRows& /*op*/, Offers& offers) {
  // The gradient of a max-pool only moves a channel's values, so the pooled gradient has the same
  // sums.
  if (offers.problem.fuses_at_most<op::MaxPoolGrad>()) offers.add("vector", sum_rows);
}

}  // namespace convlet::cpu::CONVLET_ISA
