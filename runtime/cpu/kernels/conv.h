// The convolution algorithms, each in its own file. conv.cpp ranks them.
#pragma once

#include "runtime/cpu/offers.h"

namespace convlet::cpu::CONVLET_ISA {

void offer_direct_conv(Offers& offers);
void offer_direct_grad_input(Offers& offers);
void offer_direct_grad_weight(Offers& offers);

/// These offer nothing unless a max-pool's gradient is fused and the filters' rows are long enough.
void offer_sparse_grad_input(Offers& offers);
void offer_sparse_grad_weight(Offers& offers);

/// For the forward pass or either gradient. It offers a kernel only for 3x3 and 5x5 filters, and
/// only where Winograd is faster.
void offer_winograd(Offers& offers);
/// For a gradient with a fused max-pool: whether it is faster to leave the pool unfused.
bool winograd_beats_sparse(const Offers& offers);

/// For any of the three ops, with one input and one output in each group, and no pool.
void offer_depthwise(Offers& offers);

void plain_conv(const Call& call);
void plain_grad_input(const Call& call);
void plain_grad_weight(const Call& call);

}  // namespace convlet::cpu::CONVLET_ISA
