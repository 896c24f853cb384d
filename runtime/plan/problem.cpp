#include "runtime/plan/problem.h"

#include <algorithm>

namespace convlet {
namespace {

double conv_flops(const op::Conv& conv, const TensorType& x, const TensorType& weight) {
  return 2.0 * x.n * conv.window.y.positions(x.h) * conv.window.x.positions(x.w) * weight.size();
}

}  // namespace

std::string name(const Problem& problem) {
  std::string text = name_of(problem.op);
  for (const Fused& neighbour : problem.fused) {
    const std::string more = std::visit([](const auto& op) { return name_of(op); }, neighbour.op);
    if (std::holds_alternative<op::MaxPoolGrad>(neighbour.op) ||
        std::holds_alternative<op::ActivateGrad>(neighbour.op))
      text.insert(0, more + "+");
    else
      text += "+" + more;
  }
  return text;
}

double flops(const Problem& problem) {
  const Op& op = problem.op;
  const std::vector<TensorType>& in = problem.inputs;
  const std::vector<TensorType>& out = problem.outputs;
  if (const auto* conv = std::get_if<op::Conv>(&op)) return conv_flops(*conv, in[0], in[1]);
  if (const auto* grad = std::get_if<op::ConvGradInput>(&op))
    return conv_flops(grad->conv, out[0], in[1]);
  if (const auto* grad = std::get_if<op::ConvGradWeight>(&op))
    return conv_flops(grad->conv, in[1], out[0]);
  if (std::holds_alternative<op::Linear>(op) || std::holds_alternative<op::LinearGradInput>(op))
    return 2.0 * in[0].n * in[1].size();
  if (std::holds_alternative<op::LinearGradWeight>(op)) return 2.0 * in[0].n * out[0].size();
  return std::max(in[0].size(), out[0].size());
}

}  // namespace convlet
