// Dense layers on cuBLAS, and convolutions too, by im2col: the windows are copied out as the rows
// of a matrix X, and then   y = X Wᵀ    dW = dyᵀ X    dX = dy W.
// X is as many times larger than the images as the window has taps, so it is also offered for
// fewer images at a time.
#include <fmt/core.h>

#include <algorithm>

#include "runtime/cuda/provider.h"

namespace convlet::cuda {
namespace {

class CublasKernels {
 public:
  CublasKernels(Gpu& gpu, const Cublas& api, bool tf32)
      : gpu_(gpu),
        api_(api),
        workspace_(gpu.allocate(cublas_workspace_bytes(gpu.card()))),
        handle_(create(api.cublasCreate_v2, api.cublasDestroy_v2)) {
    api.cublasSetStream_v2(handle_.get(), gpu.stream());  // first, as it resets the workspace
    api.cublasSetWorkspace_v2(handle_.get(), workspace_.get(), cublas_workspace_bytes(gpu.card()));
    api.cublasSetMathMode(handle_.get(), tf32 ? cublas_tf32_math : cublas_default_math);
  }

  void offer(const ConvProblem& p, std::vector<Kernel>& kernels) const {
    if (p.conv.groups != 1) return;
    if (is_own_matrix(p)) {
      kernels.push_back(
          {"cublas gemm", 0, [this, p](const Buffers& buffers) { run(p, p.x.n, buffers); }});
      return;
    }
    const std::size_t image_floats = std::size_t{1} * p.y.h * p.y.w * p.w.sample_size();
    for (const int parts : {1, 4, 16}) {
      const int images = divide_up(p.x.n, parts);
      if (parts > p.x.n || images * image_floats > max_tensor_elements) continue;
      kernels.push_back(
          {parts == 1 ? "cublas im2col" : fmt::format("cublas im2col in {} parts", parts),
           sizeof(float) * images * image_floats,
           [this, p, images](const Buffers& buffers) { run(p, images, buffers); }});
    }
  }

 private:
  /// Whether the im2col matrix X equals x, as for a 1x1 filter with stride 1, so that no copy is
  /// needed.
  static bool is_own_matrix(const ConvProblem& p) {
    const auto plain = [](const WindowAxis& s) {
      return s.size == 1 && s.stride == 1 && s.padded(0) == 0;
    };
    return plain(p.conv.window.y) && plain(p.conv.window.x);
  }

  struct Operand {
    const float* data;
    int row_length;  // as it lies in memory
    int operation = cublas_as_is;
  };

  /// C (m×n) = A B + kept·C. cuBLAS reads matrices by columns, so it is asked for Cᵀ = Bᵀ Aᵀ.
  void multiply(int m, int n, int k, Operand a, Operand b, float* c, float kept = 0) const {
    const float one = 1;
    api_.cublasSgemm_v2(handle_.get(), b.operation, a.operation, n, m, k, &one, b.data,
                        b.row_length, a.data, a.row_length, &kept, c, n);
  }

  void run(const ConvProblem& p, int images_at_a_time, const Buffers& buffers) const {
    const int filter = p.w.sample_size();
    const int outputs = p.y.c;
    const Sliding windows = sliding(p.conv.window, p.x, p.y);
    auto* const columns = static_cast<float*>(buffers.workspace);

    for (int first = 0; first < p.x.n; first += images_at_a_time) {
      const int images = std::min(images_at_a_time, p.x.n - first);
      const int rows = images * p.y.h * p.y.w;
      const int x_start = first * p.x.sample_size();
      const int y_start = first * p.y.sample_size();
      const auto matrix_of = [&](const float* x) -> Operand {
        if (is_own_matrix(p)) return {x + x_start, filter};
        gpu_.for_each(rows * filter,
                      ImageToColumns{x + x_start, columns, windows, p.x.c, p.conv.window.area()});
        return {columns, filter};
      };

      if (p.direction == ConvProblem::forward) {
        multiply(rows, outputs, filter, matrix_of(input(buffers, 0)),
                 {input(buffers, 1), filter, cublas_transposed}, output(buffers) + y_start);
      } else if (p.direction == ConvProblem::grad_weight) {
        multiply(outputs, filter, rows, {input(buffers, 0) + y_start, outputs, cublas_transposed},
                 matrix_of(input(buffers, 1)), output(buffers), first == 0 ? 0 : 1);
      } else {
        float* dx = output(buffers) + x_start;
        multiply(rows, filter, outputs, {input(buffers, 0) + y_start, outputs},
                 {input(buffers, 1), filter}, is_own_matrix(p) ? dx : columns);
        if (!is_own_matrix(p))
          gpu_.for_each(images * p.x.sample_size(), ColumnsToImage{columns, dx, windows, p.x.c});
      }
    }
    p.finish(gpu_, buffers);
  }

  const Gpu& gpu_;
  Cublas api_;
  Device::Block workspace_;
  Owned handle_;
};

}  // namespace

ConvProvider cublas_provider(Gpu& gpu, const Cublas& api, bool tf32) {
  return std::bind_front(&CublasKernels::offer, std::make_shared<CublasKernels>(gpu, api, tf32));
}

}  // namespace convlet::cuda
