#include "runtime/cuda/cuda_device.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "runtime/cuda/provider.h"
#include "runtime/system/fork.h"

namespace convlet::cuda {
namespace {

/// Any number of threads may use it. Each call, and each run of a kernel, has the card to itself.
class CudaDevice final : public Device {
 public:
  CudaDevice(std::shared_ptr<Gpu> gpu, const Setup& setup, bool tf32)
      : ordinal_(setup.ordinal), gpu_(std::move(gpu)) {
    if (setup.cublas.empty()) return;
    const Cublas cublas = Cublas::load(setup.cublas);
    providers_.insert(providers_.begin(), cublas_provider(*gpu_, cublas, tf32));
    own_bytes_ += cublas_workspace_bytes(gpu_->card());
    libraries_ = fmt::format("cuBLAS {}{}", cublas.version, tf32 ? ", TF32" : "");
    if (setup.cudnn.empty()) return;
    const Cudnn cudnn = Cudnn::load(setup.cudnn);
    providers_.insert(providers_.begin(), cudnn_provider(*gpu_, cudnn, tf32));
    libraries_ = fmt::format("cuDNN {} and {}", cudnn.version, libraries_);
  }

  std::string name() const override { return fmt::format("cuda:{}", ordinal_); }
  std::string detail() const override {
    return fmt::format("{} with {}", gpu_->card().name, libraries_);
  }
  std::string driver_version() const override { return std::to_string(gpu_->card().driver_cuda); }
  bool is_host() const override { return false; }

  std::vector<Kernel> candidates(const Problem& problem) override {
    const Context::Lock lock(*gpu_->context());
    std::vector<Kernel> kernels;
    if (const std::optional<ConvProblem> conv = ConvProblem::of(problem)) {
      for (const ConvProvider& library : providers_)
        if (!is_thin_dense(*conv)) offer_with_pool_apart(*gpu_, library, *conv, kernels);
      for (Kernel& kernel : kernels) kernel.from_library = true;
      offer_own_conv(*gpu_, *conv, kernels);
    } else {
      offer_own(*gpu_, problem, kernels);
    }
    for (Kernel& kernel : kernels)
      kernel.run = [this, run = std::move(kernel.run)](const Buffers& buffers) {
        const Context::Lock running(*gpu_->context());
        run(buffers);
      };
    return kernels;
  }

  std::size_t free_bytes() override {
    // Some memory is left free for the libraries' code, which is loaded when it first runs, and for
    // the desktop.
    const std::size_t free = locked()->memory()[0];
    return free - std::min<std::size_t>(free / 8, 256 << 20);
  }
  std::size_t own_bytes() const override { return own_bytes_; }

  Block allocate(std::size_t bytes) override { return locked()->allocate(bytes); }
  void clear(void* to, std::size_t bytes) override { locked()->clear(to, bytes); }
  void upload(void* to, const void* from, std::size_t bytes) override {
    locked()->upload(to, from, bytes);
  }
  void download(void* to, const void* from, std::size_t bytes) override {
    locked()->download(to, from, bytes);
  }
  Peek make_peek() override { return locked()->make_peek(); }
  double time(const std::function<void()>& work) override { return locked()->time(work); }
  void launch_together(int samples, const std::function<void()>& kernels) override {
    locked()->launch_together(samples, kernels);
  }
  void synchronize() override { locked()->synchronize(); }
  bool has_crashed() override { return locked()->has_crashed(); }
  std::function<void()> record(const std::function<void()>& kernels) override {
    return locked()->record(kernels);
  }

 private:
  /// As a temporary, it holds the lock until the end of the statement.
  struct Locked {
    Gpu* gpu;
    Context::Lock lock;
    Gpu* operator->() const { return gpu; }
  };
  Locked locked() const { return {gpu_.get(), Context::Lock(*gpu_->context())}; }

  int ordinal_;
  std::shared_ptr<Gpu> gpu_;
  std::vector<ConvProvider> providers_;
  std::string libraries_ = "Convlet's own kernels";
  std::size_t own_bytes_ = Gpu::arrival_bytes;
};

/// A card's kernels are loaded once. The libraries' handles are kept for the rung last asked for.
struct OpenCard {
  std::shared_ptr<Gpu> gpu;
  std::shared_ptr<Device> device;
  std::pair<Setup, bool> made_with;
};

struct OpenCards {
  int forks = fork_count();
  std::mutex mutex;
  std::map<std::pair<std::string, int>, OpenCard> by_driver_and_ordinal;
};

/// Never destroyed, since the driver may have shut down by then. A forked child cannot use its
/// parent's cards, and starts with none.
OpenCards& open_cards() {
  static OpenCards* cards = nullptr;
  const std::scoped_lock lock(fork_safe_mutex());
  if (cards == nullptr || cards->forks != fork_count()) cards = new OpenCards;
  return *cards;
}

}  // namespace

bool has_kernels() { return !kernels_ptx.empty(); }

std::shared_ptr<Device> shared_device(const Setup& setup, bool tf32) {
  OpenCards& cards = open_cards();
  const std::scoped_lock lock(cards.mutex);
  OpenCard& card = cards.by_driver_and_ordinal[{setup.driver, setup.ordinal}];
  if (!card.gpu) {
    const auto context = std::make_shared<Context>(Driver::load(setup.driver), setup.ordinal);
    card.gpu = make_in<Gpu>(context, context);
  }
  if (!card.device || card.made_with != std::pair(setup, tf32)) {
    card.device.reset();  // first, to free its memory
    card.device = make_in<CudaDevice>(card.gpu->context(), card.gpu, setup, tf32);
    card.made_with = {setup, tf32};
  }
  return card.device;
}

void close_devices() {
  OpenCards& cards = open_cards();
  const std::scoped_lock lock(cards.mutex);
  cards.by_driver_and_ordinal.clear();
}

}  // namespace convlet::cuda
