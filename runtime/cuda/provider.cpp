#include "runtime/cuda/provider.h"

namespace convlet::cuda {

std::optional<Clamp> fused_clamp(const Problem& problem) {
  const auto* activation = problem.find<op::Activate>();
  if (activation == nullptr) return Clamp{};
  const Activation kind = activation->kind;
  if (kind != Activation::relu && kind != Activation::relu6) return std::nullopt;
  return Clamp{true, kind == Activation::relu6};
}

Sliding sliding(const Window& window, const TensorType& x, const TensorType& y) {
  return {window, x.h, x.w, y.h, y.w, window.x.size, window.y.stride, window.x.stride};
}

std::optional<ConvProblem> ConvProblem::of(const Problem& problem) {
  const std::optional<Clamp> clamp = fused_clamp(problem);
  if (!clamp || !problem.fuses_at_most<op::BatchNorm, op::Activate>()) return std::nullopt;
  const Op& op = problem.op;
  const std::vector<TensorType>& in = problem.inputs;
  const TensorType& out = problem.outputs[0];
  if (const auto* conv = std::get_if<op::Conv>(&op)) {
    ConvProblem p{forward, false, *conv, in[0], in[1], out, *clamp, problem.has_bias()};
    if (const Fused* norm = problem.entry<op::BatchNorm>()) {
      p.normalized = true;
      p.first_norm_input = norm->first_input;
      p.epsilon = static_cast<float>(std::get<op::BatchNorm>(norm->op).epsilon);
    }
    return p;
  }
  if (std::holds_alternative<op::Linear>(op) && problem.fuses_at_most<op::Activate>())
    return {{forward, true, {}, in[0], in[1], out, *clamp, problem.has_bias()}};
  if (!problem.fused.empty()) return std::nullopt;
  if (const auto* grad = std::get_if<op::ConvGradInput>(&op))
    return {{grad_input, false, grad->conv, out, in[1], in[0]}};
  if (std::holds_alternative<op::LinearGradInput>(op))
    return {{grad_input, true, {}, out, in[1], in[0]}};
  if (const auto* grad = std::get_if<op::ConvGradWeight>(&op))
    return {{grad_weight, false, grad->conv, in[1], out, in[0]}};
  if (std::holds_alternative<op::LinearGradWeight>(op))
    return {{grad_weight, true, {}, in[1], out, in[0]}};
  return std::nullopt;
}

Finish ConvProblem::finisher(const Buffers& b, const float* sums, int parts, int size) const {
  Finish kernel{sums, parts, size, y.c, clamp, output(b), biased ? input(b, 2) : nullptr};
  if (!normalized) return kernel;
  const std::size_t first = first_norm_input;
  kernel.normalize = {input(b, first), input(b, first + 1), epsilon};
  kernel.norm_weight = input(b, first + 2);
  kernel.norm_bias = input(b, first + 3);
  return kernel;
}

void ConvProblem::finish(const Gpu& gpu, const Buffers& buffers) const {
  if (biased || normalized || clamp.at_zero)
    gpu.for_each(y.size(), finisher(buffers, output(buffers), 1, 0));
}

}  // namespace convlet::cuda
