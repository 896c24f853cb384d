// Shape inference. A message says what the op needs and what it gets; a layer adds its own name.
#include "convlet/core/op.h"

#include <array>

#include "runtime/system/fail.h"

namespace convlet {
namespace {

TensorType with_channels(TensorType type, int channels) {
  type.c = channels;
  return type;
}

TensorType after_window(const Window& window, const TensorType& x, int channels) {
  const TensorType padded{x.n, window.y.padded(x.h), window.x.padded(x.w), x.c};
  if (window.y.extent() > padded.h || window.x.extent() > padded.w)
    fail("its {}x{} window does not fit the {} image it gets; pad, pool less, or use larger images",
         window.y.extent(), window.x.extent(), sample_shape(x));
  if (padded.too_large()) fail(ErrorKind::memory, "the padded batch is too large; pad less");
  return {x.n, window.y.positions(x.h), window.x.positions(x.w), channels};
}

/// Checks the shape of an input, if the op was given it.
void require_shape(std::string_view op, const Types& in, std::size_t index,
                   const TensorType& wanted) {
  if (index < in.size() && in[index].dimensions() != wanted.dimensions())
    fail("input {} of {} must have the shape {}, not {}", index + 1, op,
         to_string(wanted.dimensions()), to_string(in[index].dimensions()));
}

/// Add and Multiply do not broadcast a weight over the batch.
void refuse_weight(std::string_view op, const Types& in) {
  if (in[0].n != in[1].n || (in[0].layout == Layout::vector) != (in[1].layout == Layout::vector))
    fail(
        "{} needs inputs with the same samples, but gets {} and {}; for a weight or a bias on each "
        "channel, use op::Scale",
        op, to_string(in[0].dimensions()), to_string(in[1].dimensions()));
}

}  // namespace

namespace op {

Types Gather::infer(const Types& in) {
  TensorType batch = in[0];
  batch.n = in[1].c;
  return {batch};
}

Types ScalePixels::infer(const Types& in) {
  TensorType x = in[0];
  x.dtype = DType::real;
  return {x};
}

Types Conv::infer(const Types& in) const {
  require_shape(name, in, 1, {in[1].n, window.y.size, window.x.size, in[0].c / groups});
  require_shape(name, in, 2, TensorType::vector(in[1].n));
  return {after_window(window, in[0], in[1].n)};
}

Types ConvGradWeight::infer(const Types& in) const {
  return {{in[0].c, conv.window.y.size, conv.window.x.size, in[1].c / conv.groups}};
}

Types Linear::infer(const Types& in) {
  if (in[0].layout != Layout::matrix)
    fail("it needs a flat row, but gets a {} image; put flatten before it", sample_shape(in[0]));
  require_shape(name, in, 1, TensorType::matrix(in[1].n, in[0].c));
  require_shape(name, in, 2, TensorType::vector(in[1].n));
  return {TensorType::matrix(in[0].n, in[1].n)};
}

Types Add::infer(const Types& in) {
  refuse_weight(name, in);
  if (in[0] != in[1])
    fail(
        "it needs inputs of one shape, but gets {} and {}; make them equal with padding=same or "
        "with a conv({},1)",
        sample_shape(in[0]), sample_shape(in[1]), in[0].c);
  return {in[0]};
}

Types Multiply::infer(const Types& in) {
  refuse_weight(name, in);
  const TensorType &a = in[0], &b = in[1];
  if (a != b && (b.h * b.w != 1 || b.c != a.c))
    fail(
        "it needs inputs of one shape, but gets {0} and {1}; make the second {0}, {2}x1x1 or a "
        "flat {2}",
        sample_shape(a), sample_shape(b), a.c);
  return {a};
}

Types DotPixels::infer(const Types& in) const {
  require_shape(name, in, 1, in[0]);
  if (y.n != in[0].n || y.sample_size() != in[0].c)
    fail("{} gives one value for each sample and channel, not {}", name, to_string(y.dimensions()));
  return {y};
}

Types Scale::infer(const Types& in) {
  for (const std::size_t index : {1, 2})
    require_shape(name, in, index, TensorType::vector(in[0].c));
  return {in[0]};
}

Types AddBias::infer(const Types& in) {
  require_shape(name, in, 1, TensorType::vector(in[0].c));
  return {in[0]};
}

Types Concat::infer(const Types& in) {
  std::int64_t channels = 0;
  for (const TensorType& part : in) {
    if (with_channels(part, in[0].c) != in[0])
      fail(
          "it needs inputs that differ only in their channels, but gets {} and {}; make their "
          "sizes equal with padding=same, or flatten both",
          sample_shape(in[0]), sample_shape(part));
    channels += part.c;
  }
  return {with_channels(in[0], static_cast<int>(std::min(channels, max_tensor_elements + 1)))};
}

Types Slice::infer(const Types& in) const {
  if (first < 0 || count < 1 || count > in[0].c - first)
    fail("it takes {} channels from channel {} on, but gets only {}", count, first, in[0].c);
  return {with_channels(in[0], count)};
}

Types Transpose::infer(const Types& in) const {
  if (y.n != in[0].n || y.size() != in[0].size() || rows < 1 || y.sample_size() % rows != 0)
    fail("{} cannot turn {} into {} by {} rows", name, to_string(in[0].dimensions()),
         to_string(y.dimensions()), rows);
  return {y};
}

Types MaxPool::infer(const Types& in) const {
  return Types(keeps_argmax ? 2 : 1, after_window(window, in[0], in[0].c));
}

Types AvgPool::infer(const Types& in) const { return {after_window(window, in[0], in[0].c)}; }

Types Upsample::infer(const Types& in) const {
  if (y < 1 || x < 1) fail("its factors must be at least 1, not {}x{}", y, x);
  const auto times = [](std::int64_t side, int factor) {
    return static_cast<int>(std::min(side * factor, max_tensor_elements + 1));
  };
  return {{in[0].n, times(in[0].h, y), times(in[0].w, x), in[0].c}};
}

Types UpsampleGrad::infer(const Types& in) const {
  const int y = upsample.y, x = upsample.x;
  if (y < 1 || x < 1 || in[0].h % y != 0 || in[0].w % x != 0)
    fail("{} needs sides that are multiples of {}x{}, but gets {}", name, y, x,
         sample_shape(in[0]));
  return {{in[0].n, in[0].h / y, in[0].w / x, in[0].c}};
}

Types BatchNorm::infer(const Types& in) {
  for (const std::size_t index : {1, 2, 3, 4})
    require_shape(name, in, index, TensorType::vector(in[0].c));
  return {in[0]};
}

Types PixelCrossEntropy::infer(const Types& in) {
  require_shape(name, in, 1, TensorType::matrix(in[0].n, in[0].c + 1));
  require_shape(name, in, 2, with_channels(in[0], 1));
  return {TensorType::matrix(in[0].n, 2)};
}

Types PixelCrossEntropyGrad::infer(const Types& in) {
  PixelCrossEntropy::infer(in);
  return {in[0]};
}

}  // namespace op

Types output_types(const Op& op, const Types& inputs) {
  return std::visit(
      [&](const auto& typed) -> Types {
        if (const auto [least, most] = typed.arity; inputs.size() < least || inputs.size() > most)
          fail("{} takes {}{} inputs, not {}; see convlet/core/op.h", typed.name,
               least < most ? fmt::format("{} to ", least) : "", most, inputs.size());
        if constexpr (requires { typed.infer(inputs); })
          return typed.infer(inputs);
        else
          return {inputs[0]};
      },
      op);
}

std::string name_of(const Op& op) {
  constexpr std::array activations{"relu", "relu6",   "leaky_relu", "gelu",        "silu",
                                   "tanh", "sigmoid", "hardswish",  "hardsigmoid", "elu"};
  if (const auto* activate = std::get_if<op::Activate>(&op))
    return activations.at(static_cast<std::size_t>(activate->kind));
  if (const auto* grad = std::get_if<op::ActivateGrad>(&op))
    return name_of(grad->activation) + "_grad";
  return std::string(std::visit([](const auto& typed) { return typed.name; }, op));
}

}  // namespace convlet
