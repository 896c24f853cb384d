#include "runtime/cuda/provider.h"

#include "runtime/plan/arena.h"

namespace convlet::cuda {
namespace {

std::optional<ConvProblem> forward_of(const Problem& problem, const op::Conv& conv, bool dense) {
  const std::optional<Clamp> clamp = fused_clamp(problem);
  const auto* pool = problem.find<op::MaxPool>();
  if (!clamp || (pool != nullptr && !can_fuse(pool->window)) ||
      !(dense ? problem.fuses_at_most<op::Activate>()
              : problem.fuses_at_most<op::BatchNorm, op::MaxPool, op::Activate>()))
    return std::nullopt;
  ConvProblem p{ConvProblem::forward, dense,           conv,   problem.inputs[0], problem.inputs[1],
                problem.outputs[0],   pool != nullptr, *clamp, problem.has_bias()};
  if (const Fused* norm = problem.entry<op::BatchNorm>()) {
    p.normalized = true;
    p.first_norm_input = norm->first_input;
    p.epsilon = static_cast<float>(std::get<op::BatchNorm>(norm->op).epsilon);
  }
  return p;
}

}  // namespace

std::optional<Clamp> fused_clamp(const Problem& problem) {
  const auto* activation = problem.find<op::Activate>();
  if (activation == nullptr) return Clamp{};
  const Activation kind = activation->kind;
  if (kind != Activation::relu && kind != Activation::relu6) return std::nullopt;
  return Clamp{true, kind == Activation::relu6};
}

bool can_fuse(const Window& pool) {
  const auto suits = [](const WindowAxis& axis) {
    return axis.size == 2 && axis.stride == 2 && axis.padded(0) == 0;
  };
  return suits(pool.y) && suits(pool.x);
}

Sliding sliding(const Window& window, const TensorType& x, const TensorType& y) {
  return {window, x.h, x.w, y.h, y.w, window.x.size, window.y.stride, window.x.stride};
}

std::optional<ConvProblem> ConvProblem::of(const Problem& problem) {
  const Op& op = problem.op;
  if (const auto* conv = std::get_if<op::Conv>(&op)) return forward_of(problem, *conv, false);
  if (std::holds_alternative<op::Linear>(op)) return forward_of(problem, {}, true);

  const auto* unpool = problem.find<op::MaxPoolGrad>();
  const bool pooled = unpool != nullptr;
  if (!problem.fuses_at_most<op::MaxPoolGrad>() || (pooled && !can_fuse(unpool->window)))
    return std::nullopt;
  const std::vector<TensorType>& in = problem.inputs;
  const TensorType& out = problem.outputs[0];
  if (const auto* grad = std::get_if<op::ConvGradInput>(&op))
    return {{grad_input, false, grad->conv, out, in[1], in[0], pooled}};
  if (const auto* grad = std::get_if<op::ConvGradWeight>(&op))
    return {{grad_weight, false, grad->conv, in[1], out, in[0], pooled}};
  if (std::holds_alternative<op::LinearGradInput>(op))
    return {{grad_input, true, {}, out, in[1], in[0]}};
  if (std::holds_alternative<op::LinearGradWeight>(op))
    return {{grad_weight, true, {}, in[1], out, in[0]}};
  return std::nullopt;
}

ConvProblem ConvProblem::without_pool() const {
  ConvProblem bare = *this;
  bare.pooled = false;
  bare.y.h = conv.window.y.positions(x.h);
  bare.y.w = conv.window.x.positions(x.w);
  return bare;
}

Epilogue ConvProblem::epilogue(const Buffers& b) const {
  if (direction != forward) return {};
  const std::size_t first = first_norm_input;
  return {biased ? input(b, 2) : nullptr,
          normalized ? Normalizer{input(b, first), input(b, first + 1), input(b, first + 2),
                                  input(b, first + 3), epsilon}
                     : Normalizer{},
          clamp, output(b, 1)};
}

void ConvProblem::finish(const Gpu& gpu, const Buffers& buffers) const {
  if (biased || normalized || clamp.at_zero)
    gpu.for_each(y.size(), Finish{output(buffers), 1, 0, y.c, epilogue(buffers), output(buffers)});
}

void offer_with_pool_apart(const Gpu& gpu, const ConvProvider& provider, const ConvProblem& p,
                           std::vector<Kernel>& kernels) {
  const std::size_t first = kernels.size();
  const ConvProblem bare = p.without_pool();
  provider(bare, kernels);
  if (!p.pooled) return;
  const Sliding windows = sliding(fused_window, bare.y, p.y);
  const std::size_t bytes = round_up(sizeof(float) * bare.y.size(), arena_alignment);
  for (Kernel& kernel : std::span(kernels).subspan(first)) {
    kernel.workspace_bytes += bytes;
    kernel.run = [=, &gpu, convolve = kernel.run](const Buffers& b) {
      auto* const unpooled = static_cast<float*>(b.workspace);
      Buffers inner = b;
      inner.workspace = static_cast<std::byte*>(b.workspace) + bytes;
      if (p.direction == ConvProblem::forward) {
        inner.outputs = {unpooled};
        convolve(inner);
        gpu.for_each(p.y.size(), MaxPool{unpooled, output(b), output(b, 1), windows, p.y.c, {}});
      } else {
        inner.inputs[0] = unpooled;
        gpu.for_each(bare.y.size(),
                     PoolGrad{input(b, 0), p.argmax(b), unpooled, windows, p.y.c, false});
        convolve(inner);
      }
    };
  }
}

void transpose_in_tiles(const Gpu& gpu, const float* from, float* to, int samples, int rows,
                        int columns) {
  const int across = divide_up(columns, TiledTranspose::side);
  const int down = divide_up(rows, TiledTranspose::side);
  gpu.launch(TiledTranspose{from, to, rows, columns, across, down}, samples * down * across);
}

}  // namespace convlet::cuda
