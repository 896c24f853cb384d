// Convolution on cuDNN, through the legacy API that versions 8 and 9 share. Every algorithm that is
// deterministic is offered, in the order of cuDNN's own estimate, which allocates nothing.
#include "runtime/cuda/cudnn.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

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

void offer(const Gpu& gpu, const Cudnn& api, Handle handle, bool tf32, const ConvProblem& p,
           std::vector<Kernel>& kernels) {
  const Direction direction = direction_of(api, p.direction);
  const auto ask = [&](const auto& function, const CudnnDescriptors& d, auto... rest) {
    return function.unchecked(handle, (d.*direction.first).get(), (d.*direction.second).get(),
                              d.conv.get(), (d.*direction.result).get(), rest...);
  };
  // cuDNN's default would use TF32 wherever the card has it.
  const CudnnDescriptors asked(api, p, tf32 ? cudnn_default_math : cudnn_fma_math);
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
    // The workspace depends on the math type, so the list's own figure cannot be trusted.
    const CudnnDescriptors d = tf32 ? CudnnDescriptors(api, p, entry.math_type) : asked;
    std::size_t bytes = 0;
    const int algorithm = entry.algorithm;
    if (ask(direction.workspace_size, d, algorithm, &bytes) != 0 ||
        !offered.insert(algorithm).second)
      continue;

    const bool named = algorithm >= 0 && algorithm < std::ssize(direction.algorithm_names);
    kernels.push_back({fmt::format("cudnn {}", named ? direction.algorithm_names[algorithm]
                                                     : std::to_string(algorithm)),
                       bytes, [=, &gpu](const Buffers& buffers) {
                         const float one = 1;
                         const float zero = 0;
                         const int first = p.direction == ConvProblem::forward
                                               ? 0
                                               : 1;  // gradients take dy second
                         direction.run(handle, &one, (d.*direction.first).get(),
                                       buffers.inputs[first], (d.*direction.second).get(),
                                       buffers.inputs[1 - first], d.conv.get(), algorithm,
                                       bytes > 0 ? buffers.workspace : nullptr, bytes, &zero,
                                       (d.*direction.result).get(), output(buffers));
                         p.finish(gpu, buffers);
                       }});
  }
}

}  // namespace

CudnnDescriptors::CudnnDescriptors(const Cudnn& api, const ConvProblem& problem, int math_type)
    : x(create(api.cudnnCreateTensorDescriptor, api.cudnnDestroyTensorDescriptor)),
      w(create(api.cudnnCreateFilterDescriptor, api.cudnnDestroyFilterDescriptor)),
      y(create(api.cudnnCreateTensorDescriptor, api.cudnnDestroyTensorDescriptor)),
      conv(create(api.cudnnCreateConvolutionDescriptor, api.cudnnDestroyConvolutionDescriptor)) {
  for (const auto& [descriptor, type] : {std::pair{x.get(), problem.x}, {y.get(), problem.y}})
    api.cudnnSetTensor4dDescriptor(descriptor, cudnn_channels_last, cudnn_float, type.n, type.c,
                                   type.h, type.w);
  api.cudnnSetFilter4dDescriptor(w.get(), cudnn_float, cudnn_channels_last, problem.w.n,
                                 problem.w.c, problem.w.h, problem.w.w);
  const auto& [down, across] = problem.conv.window;
  api.cudnnSetConvolution2dDescriptor(conv.get(), down.pad_before, across.pad_before, down.stride,
                                      across.stride, down.dilation, across.dilation,
                                      cudnn_cross_correlation, cudnn_float);
  api.cudnnSetConvolutionGroupCount(conv.get(), problem.conv.groups);
  api.cudnnSetConvolutionMathType(conv.get(), math_type);
}

Provider cudnn_provider(const Gpu& gpu, const Cudnn& api, bool tf32) {
  const Owned handle = create(api.cudnnCreate, api.cudnnDestroy);
  api.cudnnSetStream(handle.get(), gpu.stream());
  return [&gpu, api, handle, tf32](const Problem& problem, std::vector<Kernel>& kernels) {
    const std::optional<ConvProblem> p = ConvProblem::of(problem);
    // cuDNN can only pad both sides alike.
    const auto even = [](const WindowAxis& axis) { return axis.pad_before == axis.pad_after; };
    if (p && !p->dense && even(p->conv.window.y) && even(p->conv.window.x))
      offer(gpu, api, handle.get(), tf32, *p, kernels);
  };
}

}  // namespace convlet::cuda
