#include "runtime/cpu/kernels/conv.h"

#include "runtime/cpu/kernels/conv_geometry.h"
#include "runtime/cpu/kernels/kernels.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

bool gradient_can_fuse(const Problem& problem) {
  return !problem.pool && !problem.activation && ConvGeometry::can_fuse(problem);
}

}  // namespace

void offer(const op::Conv& /*op*/, Offers& offers) {
  const Problem& problem = offers.problem;
  if (problem.unpool || !Bounds::cover(problem) || !ConvGeometry::can_fuse(problem)) return;
  offer_direct_conv(offers);
  if (!problem.fused()) offers.add("plain", plain_conv);
}

void offer(const op::ConvGradInput& /*op*/, Offers& offers) {
  if (!gradient_can_fuse(offers.problem)) return;
  offer_sparse_grad_input(offers);
  offer_direct_grad_input(offers);
  if (!offers.problem.fused()) offers.add("plain", plain_grad_input);
}

void offer(const op::ConvGradWeight& /*op*/, Offers& offers) {
  if (!gradient_can_fuse(offers.problem)) return;
  offer_sparse_grad_weight(offers);
  offer_direct_grad_weight(offers);
  if (!offers.problem.fused()) offers.add("plain", plain_grad_weight);
}

}  // namespace convlet::cpu::CONVLET_ISA
