#include "runtime/cpu/kernels/conv.h"

#include "runtime/cpu/kernels/conv_geometry.h"
#include "runtime/cpu/kernels/kernels.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

/// The fast kernels of one direction are offered by `offer_fast`.
void offer_all(Offers& offers, void (*offer_fast)(Offers&), void (*plain)(const Call&)) {
  if (!ConvGeometry::can_fuse(offers.problem)) return;
  const ConvShape g(offers.problem);
  offers.use_fp32_if_thin(g.conv.window.area() * g.x.c / g.conv.groups, g.y.c / g.conv.groups);
  if (winograd_beats_sparse(offers)) return;
  offer_winograd(offers);
  if (g.conv.groups == 1 || g.conv.groups != g.x.c || g.conv.groups != g.y.c)
    offer_fast(offers);
  else if (!g.pooled)
    offer_depthwise(offers);
  if (offers.problem.fused.empty()) offers.add("plain", plain);
}

void offer_fast_grad_input(Offers& offers) {
  offer_sparse_grad_input(offers);
  offer_direct_grad_input(offers);
}

void offer_fast_grad_weight(Offers& offers) {
  offer_sparse_grad_weight(offers);
  offer_direct_grad_weight(offers);
}

}  // namespace

void offer(const op::Conv& /*op*/, Offers& offers) {
  if (Bounds::cover<op::BatchNorm, op::MaxPool>(offers.problem))
    offer_all(offers, offer_direct_conv, plain_conv);
}

void offer(const op::ConvGradInput& /*op*/, Offers& offers) {
  if (offers.problem.fuses_at_most<op::MaxPoolGrad>())
    offer_all(offers, offer_fast_grad_input, plain_grad_input);
}

void offer(const op::ConvGradWeight& /*op*/, Offers& offers) {
  if (offers.problem.fuses_at_most<op::MaxPoolGrad>())
    offer_all(offers, offer_fast_grad_weight, plain_grad_weight);
}

}  // namespace convlet::cpu::CONVLET_ISA
