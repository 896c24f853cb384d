#include "runtime/cuda/cuda_device.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/cuda/provider.h"

namespace convlet::cuda {
namespace {

class CudaDevice final : public Device {
 public:
  CudaDevice(const Setup& setup, bool tf32)
      : ordinal_(setup.ordinal), gpu_(Driver::load(setup.driver), setup.ordinal) {
    if (setup.cublas.empty()) return;
    const Cublas cublas = Cublas::load(setup.cublas);
    providers_.insert(providers_.begin(), cublas_provider(gpu_, cublas, tf32));
    own_bytes_ += cublas_workspace_bytes;
    libraries_ = fmt::format("cuBLAS {}{}", cublas.version, tf32 ? ", TF32" : "");
    if (setup.cudnn.empty()) return;
    const Cudnn cudnn = Cudnn::load(setup.cudnn);
    providers_.insert(providers_.begin(), cudnn_provider(gpu_, cudnn, tf32));
    libraries_ = fmt::format("cuDNN {} and {}", cudnn.version, libraries_);
  }

  ~CudaDevice() override { gpu_.make_current(); }

  std::string name() const override { return fmt::format("cuda:{}", ordinal_); }
  std::string detail() const override {
    return fmt::format("{} with {}", gpu_.card().name, libraries_);
  }
  bool is_host() const override { return false; }

  std::vector<Kernel> candidates(const Problem& problem) override {
    gpu_.make_current();
    std::vector<Kernel> kernels;
    const std::optional<ConvProblem> conv = ConvProblem::of(problem);
    if (!conv) return offer_own(gpu_, problem, kernels), kernels;
    for (const ConvProvider& library : providers_)
      if (!is_thin_dense(*conv)) offer_with_pool_apart(gpu_, library, *conv, kernels);
    offer_own_conv(gpu_, *conv, kernels);
    return kernels;
  }

  std::size_t free_bytes() override {
    // Some memory is left free for the libraries' code, which is loaded when it first runs, and for
    // the desktop.
    const std::size_t free = gpu().memory()[0];
    return free - std::min<std::size_t>(free / 8, 256 << 20);
  }
  std::size_t own_bytes() const override { return own_bytes_; }

  Block allocate(std::size_t bytes) override { return gpu().allocate(bytes); }
  void clear(void* to, std::size_t bytes) override { gpu().clear(to, bytes); }
  void upload(void* to, const void* from, std::size_t bytes) override {
    gpu().upload(to, from, bytes);
  }
  void download(void* to, const void* from, std::size_t bytes) override {
    gpu().download(to, from, bytes);
  }
  void peek(void* to, const void* from, std::size_t bytes) override { gpu().peek(to, from, bytes); }
  double time(const std::function<void()>& work) override { return gpu().time(work); }
  void launch_together(int samples, const std::function<void()>& kernels) override {
    gpu().launch_together(samples, kernels);
  }
  void synchronize() override { gpu().synchronize(); }
  std::function<void()> record(const std::function<void()>& kernels) override {
    return gpu().record(kernels);
  }

 private:
  /// Makes the context current first, since any thread may call. Every run of kernels begins with
  /// an upload or a clear, which both come through here.
  Gpu& gpu() {
    gpu_.make_current();
    return gpu_;
  }

  int ordinal_;
  Gpu gpu_;
  std::vector<ConvProvider> providers_;
  std::string libraries_ = "Convlet's own kernels";
  std::size_t own_bytes_ = Gpu::arrival_bytes;
};

}  // namespace

bool has_kernels() { return !kernels_ptx.empty(); }

std::unique_ptr<Device> make_device(const Setup& setup, bool tf32) {
  return std::make_unique<CudaDevice>(setup, tf32);
}

}  // namespace convlet::cuda
