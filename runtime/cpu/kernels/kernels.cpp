#include "runtime/cpu/kernels/kernels.h"

#include "runtime/cpu/kernels/simd.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

void offer_kernels(Offers& offers) {
  std::visit([&](const auto& op) { offer(op, offers); }, offers.problem.op);
}

double multiply_adds() {
  constexpr int chains = 12;  // enough to cover the latency
  constexpr int rounds = 1 << 20;
  volatile float unknown = 0.5;  // volatile, so that the compiler cannot fold the loop
  const Packet factor = broadcast(unknown);
  Packet sums[chains];
  for (Packet& sum : sums) sum = broadcast(unknown);
  for (int round = 0; round < rounds; ++round)
#pragma GCC unroll 12
    for (Packet& sum : sums) sum = pmadd(sum, factor, factor);
  for (const Packet& sum : sums) unknown = sum[0];
  return 2.0 * lanes * chains * rounds;
}

}  // namespace

constinit const KernelSet kernel_set{offer_kernels, multiply_adds};

}  // namespace convlet::cpu::CONVLET_ISA
