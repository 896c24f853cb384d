// Convolution on cuDNN, through the legacy API that versions 8 and 9 share. Every algorithm that is
// deterministic is offered, for the tuner to time. In float32 most of cuDNN's best need their
// tensors with channels first, so each is also offered between transposes.
#include "runtime/cuda/cudnn.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "runtime/plan/arena.h"

namespace convlet::cuda {
namespace {

/// One direction's functions, and its tensors in the order they take them.
struct Direction {
  decltype(Cudnn::cudnnGetConvolutionForwardAlgorithm_v7) list;
  decltype(Cudnn::cudnnGetConvolutionForwardWorkspaceSize) workspace_size;
  decltype(Cudnn::cudnnConvolutionForward) run;
  Owned CudnnDescriptors::*first;
  Owned CudnnDescriptors::*second;
  Owned CudnnDescriptors::*result;
  std::vector<const char*> algorithm_names;
};

Direction direction_of(const Cudnn& api, ConvProblem::Direction direction) {
  using D = CudnnDescriptors;
  if (direction == ConvProblem::forward)
    return {api.cudnnGetConvolutionForwardAlgorithm_v7,
            api.cudnnGetConvolutionForwardWorkspaceSize,
            api.cudnnConvolutionForward,
            &D::x,
            &D::w,
            &D::y,
            {"implicit gemm", "implicit precomputed gemm", "gemm", "direct", "fft", "tiled fft",
             "winograd", "unfused winograd"}};
  if (direction == ConvProblem::grad_input)
    return {api.cudnnGetConvolutionBackwardDataAlgorithm_v7,
            api.cudnnGetConvolutionBackwardDataWorkspaceSize,
            api.cudnnConvolutionBackwardData,
            &D::w,
            &D::y,
            &D::x,
            {"data 0", "data 1", "fft", "tiled fft", "winograd", "unfused winograd"}};
  return {api.cudnnGetConvolutionBackwardFilterAlgorithm_v7,
          api.cudnnGetConvolutionBackwardFilterWorkspaceSize,
          api.cudnnConvolutionBackwardFilter,
          &D::x,
          &D::y,
          &D::w,
          {"filter 0", "filter 1", "fft", "filter 3", "winograd", "unfused winograd", "tiled fft"}};
}

/// Everything that cuDNN is told about the problem, as a key for caching its answers.
std::string describe(const ConvProblem& p) {
  std::string text = fmt::format("{} {} {}", static_cast<int>(p.direction),
                                 to_string(p.x.dimensions()), to_string(p.w.dimensions()));
  for (const WindowAxis& axis : {p.conv.window.y, p.conv.window.x})
    text += fmt::format(" {},{},{}", axis.stride, axis.dilation, axis.pad_before);
  return text;
}

void put_between_transposes(const Gpu& gpu, const ConvProblem& p, Kernel& kernel) {
  using Tensors = std::array<TensorType, 3>;  // the two inputs, and the result
  const Tensors tensors = p.direction == ConvProblem::forward      ? Tensors{p.x, p.w, p.y}
                          : p.direction == ConvProblem::grad_input ? Tensors{p.y, p.w, p.x}
                                                                   : Tensors{p.y, p.x, p.w};
  // With one channel or one pixel, the two orders are the same.
  const auto turned_bytes = [](const TensorType& type) {
    return type.c == 1 || type.h * type.w == 1
               ? 0
               : round_up(sizeof(float) * type.size(), arena_alignment);
  };
  kernel.name += ", channels first";
  for (const TensorType& type : tensors) kernel.workspace_bytes += turned_bytes(type);
  kernel.run = [=, &gpu, convolve = std::move(kernel.run)](const Buffers& buffers) {
    Buffers turned = buffers;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const TensorType& type = tensors[i];
      if (turned_bytes(type) == 0) continue;
      auto* const room = static_cast<float*>(turned.workspace);
      turned.workspace = static_cast<std::byte*>(turned.workspace) + turned_bytes(type);
      if (i == 2) {
        turned.outputs[0] = room;
      } else {
        turned.inputs[i] = room;
        transpose_in_tiles(gpu, input(buffers, i), room, type.n, type.h * type.w, type.c);
      }
    }
    convolve(turned);
    if (const TensorType& type = tensors[2]; turned_bytes(type) > 0)
      transpose_in_tiles(gpu, output(turned), output(buffers), type.n, type.c, type.h * type.w);
  };
}

void offer(const Gpu& gpu, const Cudnn& api, Handle handle, bool tf32, int layout,
           const ConvProblem& p, std::vector<Kernel>& kernels) {
  const Direction direction = direction_of(api, p.direction);
  const auto ask = [&](const auto& function, const CudnnDescriptors& d, auto... rest) {
    return function.unchecked(handle, (d.*direction.first).get(), (d.*direction.second).get(),
                              d.conv.get(), (d.*direction.result).get(), rest...);
  };
  // cuDNN's default would use TF32 wherever the card has it.
  const CudnnDescriptors asked(api, p, layout, tf32 ? cudnn_default_math : cudnn_fma_math);
  std::array<CudnnAlgorithm, 24> listed{};
  int count = 0;
  if (ask(direction.list, asked, static_cast<int>(listed.size()), &count, listed.data()) != 0)
    return;

  std::set<int> offered;
  for (const CudnnAlgorithm& entry :
       std::span(listed).first(std::min<std::size_t>(count, listed.size()))) {
    if (entry.status != 0 || entry.determinism != cudnn_deterministic ||
        entry.math_type == cudnn_half_math)
      continue;
    // The workspace depends on the math type, so it is queried again and not taken from the list.
    const CudnnDescriptors d = tf32 ? CudnnDescriptors(api, p, layout, entry.math_type) : asked;
    std::size_t bytes = 0;
    const int algorithm = entry.algorithm;
    if (ask(direction.workspace_size, d, algorithm, &bytes) != 0 ||
        !offered.insert(algorithm).second)
      continue;

    const bool named = algorithm >= 0 && algorithm < std::ssize(direction.algorithm_names);
    const auto convolve = [=](const Buffers& buffers) {
      const float one = 1;
      const float zero = 0;
      const int first = p.direction == ConvProblem::forward ? 0 : 1;  // gradients take dy second
      direction.run(handle, &one, (d.*direction.first).get(), buffers.inputs[first],
                    (d.*direction.second).get(), buffers.inputs[1 - first], d.conv.get(), algorithm,
                    bytes > 0 ? buffers.workspace : nullptr, bytes, &zero,
                    (d.*direction.result).get(), output(buffers));
    };
    Kernel kernel{fmt::format("cudnn {}", named ? direction.algorithm_names[algorithm]
                                                : std::to_string(algorithm)),
                  bytes, convolve};
    if (layout == cudnn_channels_first) put_between_transposes(gpu, p, kernel);
    kernels.push_back(std::move(kernel));
  }
}

}  // namespace

CudnnDescriptors::CudnnDescriptors(const Cudnn& api, const ConvProblem& problem, int layout,
                                   int math_type)
    : x(create(api.cudnnCreateTensorDescriptor, api.cudnnDestroyTensorDescriptor)),
      w(create(api.cudnnCreateFilterDescriptor, api.cudnnDestroyFilterDescriptor)),
      y(create(api.cudnnCreateTensorDescriptor, api.cudnnDestroyTensorDescriptor)),
      conv(create(api.cudnnCreateConvolutionDescriptor, api.cudnnDestroyConvolutionDescriptor)) {
  for (const auto& [descriptor, type] : {std::pair{x.get(), problem.x}, {y.get(), problem.y}})
    api.cudnnSetTensor4dDescriptor(descriptor, layout, cudnn_float, type.n, type.c, type.h, type.w);
  api.cudnnSetFilter4dDescriptor(w.get(), cudnn_float, layout, problem.w.n, problem.w.c,
                                 problem.w.h, problem.w.w);
  const auto& [down, across] = problem.conv.window;
  api.cudnnSetConvolution2dDescriptor(conv.get(), down.pad_before, across.pad_before, down.stride,
                                      across.stride, down.dilation, across.dilation,
                                      cudnn_cross_correlation, cudnn_float);
  api.cudnnSetConvolutionGroupCount(conv.get(), problem.conv.groups);
  api.cudnnSetConvolutionMathType(conv.get(), math_type);
}

ConvProvider cudnn_provider(const Gpu& gpu, const Cudnn& api, bool tf32) {
  const Owned handle = create(api.cudnnCreate, api.cudnnDestroy);
  api.cudnnSetStream(handle.get(), gpu.stream());
  // The planner asks about each convolution many times, and cuDNN is slow to answer.
  return [&gpu, api, handle, tf32, answers = std::map<std::string, std::vector<Kernel>>()](
             const ConvProblem& p, std::vector<Kernel>& kernels) mutable {
    // cuDNN can only pad both sides alike.
    const auto even = [](const WindowAxis& axis) { return axis.pad_before == axis.pad_after; };
    if (p.dense || !even(p.conv.window.y) || !even(p.conv.window.x)) return;
    const std::string question = describe(p);
    if (!answers.contains(question)) {
      std::vector<Kernel> bare;
      for (const int layout : {cudnn_channels_last, cudnn_channels_first})
        offer(gpu, api, handle.get(), tf32, layout, p, bare);
      answers[question] = std::move(bare);
    }
    for (const Kernel& bare : answers.at(question))
      kernels.push_back(
          {bare.name, bare.workspace_bytes, [&gpu, p, run = bare.run](const Buffers& buffers) {
             run(buffers);
             p.finish(gpu, buffers);
           }});
  };
}

}  // namespace convlet::cuda
