#include "runtime/cpu/kernels/kernels.h"

namespace convlet::cpu::CONVLET_ISA {

void offer_kernels(Offers& offers) {
  std::visit([&](const auto& op) { offer(op, offers); }, offers.problem.op);
}

}  // namespace convlet::cpu::CONVLET_ISA
