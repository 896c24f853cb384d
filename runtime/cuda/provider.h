// The sources of kernels on a GPU: cuDNN, cuBLAS and Convlet's own.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "runtime/cuda/gpu.h"

namespace convlet::cuda {

template <class T = float>
const T* input(const Buffers& buffers, std::size_t index) {
  return static_cast<const T*>(buffers.inputs[index]);
}
inline float* output(const Buffers& buffers, std::size_t index = 0) {
  return static_cast<float*>(buffers.outputs[index]);
}

/// The fused activation as a Clamp. Empty if a Clamp cannot express it.
std::optional<Clamp> fused_clamp(const Problem& problem);

/// The one pool that is fused with other kernels: 2x2, with no overlap and no padding.
constexpr Window fused_window{{2, 2}, {2, 2}};
bool can_fuse(const Window& pool);

Sliding sliding(const Window& window, const TensorType& x, const TensorType& y);

/// Any of the three ops of a convolution, or of a dense layer, which is a 1x1 one.
struct ConvProblem {
  enum Direction : std::uint8_t { forward, grad_input, grad_weight };

  /// Empty for any other op, or if more is fused than a batch norm, fused_window's pool and a
  /// clamp.
  static std::optional<ConvProblem> of(const Problem& problem);

  Direction direction;
  bool dense;
  op::Conv conv;
  TensorType x, w, y;  // y is after the pool
  bool pooled = false;
  Clamp clamp{};
  bool biased = false;
  bool normalized = false;
  std::size_t first_norm_input = 0;
  float epsilon = 0;

  ConvProblem without_pool() const;
  Epilogue epilogue(const Buffers& buffers) const;
  /// The argmax input of a gradient behind a pool. Otherwise null.
  const float* argmax(const Buffers& buffers) const { return pooled ? input(buffers, 2) : nullptr; }
  /// Applies the bias and the fused ops, after a forward pass that wrote only the sums.
  void finish(const Gpu& gpu, const Buffers& buffers) const;
};

/// Appends its kernels for a problem, best first. Their names begin with the provider's.
using ConvProvider = std::function<void(const ConvProblem&, std::vector<Kernel>&)>;

/// cuDNN and cuBLAS cannot fuse a pool.
ConvProvider cudnn_provider(const Gpu& gpu, const Cudnn& api, bool tf32);
ConvProvider cublas_provider(Gpu& gpu, const Cublas& api, bool tf32);
/// Lets such a provider compete for a problem with a pool, which then runs by itself.
void offer_with_pool_apart(const Gpu& gpu, const ConvProvider& provider, const ConvProblem& problem,
                           std::vector<Kernel>& kernels);

/// Whether a dense layer is so small that the launch dominates its time. Only Convlet's own kernels
/// can share a launch.
bool is_thin_dense(const ConvProblem& problem);
void offer_own_conv(const Gpu& gpu, const ConvProblem& problem, std::vector<Kernel>& kernels);
/// For every op but those of a ConvProblem.
void offer_own(const Gpu& gpu, const Problem& problem, std::vector<Kernel>& kernels);

/// Transposes each sample, seen as a matrix.
void transpose_in_tiles(const Gpu& gpu, const float* from, float* to, int samples, int rows,
                        int columns);

/// cuBLAS keeps this much for itself, so that it never allocates inside a CUDA graph. The sizes are
/// those that NVIDIA advises.
inline std::size_t cublas_workspace_bytes(const Card& card) {
  return card.capability >= 90 ? 32 << 20 : 4 << 20;
}

}  // namespace convlet::cuda
