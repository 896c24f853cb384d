// The sources of kernels on a GPU. A device asks them in turn: cuDNN, cuBLAS, Convlet's own.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "runtime/cuda/gpu.h"

namespace convlet::cuda {

/// Appends its kernels for a problem, best first. Their names begin with the provider's.
using Provider = std::function<void(const Problem&, std::vector<Kernel>&)>;

Provider cudnn_provider(const Gpu& gpu, const Cudnn& api, bool tf32);
Provider cublas_provider(Gpu& gpu, const Cublas& api, bool tf32);
Provider own_conv_provider(const Gpu& gpu);
Provider own_provider(const Gpu& gpu);

/// cuBLAS keeps this much for itself, so that it never allocates inside a CUDA graph.
constexpr std::size_t cublas_workspace_bytes = 4 << 20;

template <class T = float>
const T* input(const Buffers& buffers, std::size_t index) {
  return static_cast<const T*>(buffers.inputs[index]);
}
inline float* output(const Buffers& buffers, std::size_t index = 0) {
  return static_cast<float*>(buffers.outputs[index]);
}

/// Nothing, if the problem's activation is more than a Clamp can do.
std::optional<Clamp> fused_clamp(const Problem& problem);

Sliding sliding(const Window& window, const TensorType& x, const TensorType& y);

/// Any of the three ops of a convolution, or of a dense layer, which is a 1x1 one.
struct ConvProblem {
  enum Direction : std::uint8_t { forward, grad_input, grad_weight };

  /// Nothing, for any other op, or one that is fused with more than a batch norm and a clamp.
  static std::optional<ConvProblem> of(const Problem& problem);

  Direction direction;
  bool dense;
  op::Conv conv;
  TensorType x, w, y;
  Clamp clamp{};
  bool biased = false;
  bool normalized = false;
  std::size_t first_norm_input = 0;
  float epsilon = 0;

  /// For a result that lies in `parts` at `sums`, without its bias and what is fused.
  Finish finisher(const Buffers& buffers, const float* sums, int parts, int size) const;
  /// For a forward pass that has left the bare sums in its output.
  void finish(const Gpu& gpu, const Buffers& buffers) const;
};

}  // namespace convlet::cuda
