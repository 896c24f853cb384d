#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "runtime/cuda/context.h"
#include "runtime/cuda/kernels/all.h"
#include "runtime/plan/device.h"

namespace convlet::cuda {

/// The embedded kernels. Empty if the build found neither clang nor nvcc.
extern const std::span<const std::uint8_t> kernels_ptx;

/// A handle that is destroyed with its last copy.
using Owned = std::shared_ptr<void>;

template <class... Flags>
Owned create(const Function<Handle*, Flags...>& make, const Function<Handle>& destroy,
             std::type_identity_t<Flags>... flags) {
  Handle handle = nullptr;
  make(&handle, flags...);
  return {handle, destroy.unchecked};
}

/// One card, with one stream on which everything happens in order. Every call needs the context's
/// lock, but the blocks and functions that it returns take the lock themselves.
class Gpu {
 public:
  explicit Gpu(std::shared_ptr<Context> context);
  ~Gpu();
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  const std::shared_ptr<Context>& context() const { return context_; }
  const Card& card() const { return context_->card; }
  Handle stream() const { return stream_.get(); }
  /// The card's free and total memory, in bytes.
  std::array<std::size_t, 2> memory() const;

  Device::Block allocate(std::size_t bytes);
  void clear(void* to, std::size_t bytes) const;
  void upload(void* to, const void* from, std::size_t bytes);
  void download(void* to, const void* from, std::size_t bytes) const;
  void synchronize() const;
  bool has_crashed() const;
  /// Records the launches as a CUDA graph. Empty if the driver or a library does not allow it.
  std::function<void()> record(const std::function<void()>& kernels) const;

  /// The card's own time for some work.
  double time(const std::function<void()>& work) const;
  Device::Peek make_peek() const;

#define CONVLET_IS_JOB(name, Type) , std::is_same<Kernel, Type>
  template <class Kernel>
  static constexpr bool is_job = std::disjunction_v<std::false_type CONVLET_JOBS(CONVLET_IS_JOB)>;

  template <class Kernel>
  void launch(Kernel kernel, int blocks) const {
    if constexpr (is_job<Kernel>) {
      static_assert(sizeof kernel <= sizeof Job::kernel);
      if (joint_ != nullptr) return add_job(kind_of(&kernel), blocks, &kernel, sizeof kernel);
    }
    launch(functions_[index_of(&kernel)], blocks, &kernel);
  }
  template <class Element>
  void for_each(int count, const Element& element) const {
    const int per_block =
        joint_ != nullptr && joint_->samples > 0 ? count / joint_->samples : block_threads;
    launch(EachElement<Element>{count, per_block, element}, divide_up(count, per_block));
  }
  /// See Device::launch_together.
  void launch_together(int samples, const std::function<void()>& kernels) const;

  /// Counters for arrives_last(), for the next kernel. They are 0 before and after each kernel.
  unsigned* arrivals() const;
  static constexpr int arrivals_per_job = 256;
  static constexpr std::size_t arrival_bytes = sizeof(unsigned) * arrivals_per_job * Jobs::most;

 private:
#define CONVLET_ENUMERATOR(name, Type) name,
  enum KernelIndex : std::uint8_t { CONVLET_KERNELS(CONVLET_ENUMERATOR) };
#define CONVLET_INDEX(name, Type) \
  static KernelIndex index_of(const Type* /*kernel*/) { return name; }
  CONVLET_KERNELS(CONVLET_INDEX)
#define CONVLET_KIND(name, Type) \
  static Job::Kind kind_of(const Type* /*kernel*/) { return Job::name; }
  CONVLET_JOBS(CONVLET_KIND)

  void launch(Handle function, int blocks, void* kernel) const;
  void add_job(Job::Kind kind, int blocks, const void* kernel, std::size_t bytes) const;

  /// A launch that is being put together.
  struct Joint {
    int samples;
    int blocks = 0;
    Jobs jobs{};
  };

  /// Uploads pass through pinned memory, so the host can prepare batches ahead of the card. While
  /// the card empties one buffer, the host fills the other.
  struct Staging {
    Owned bytes;
    Owned copied;
  };

  Staging pinned(std::size_t bytes) const;

  std::shared_ptr<Context> context_;
  const Driver& driver_;
  Owned stream_;
  Owned module_;
  std::vector<Handle> functions_;
  std::array<Staging, 2> staging_;
  std::size_t staged_ = 0;  // bytes used of staging_[0]
  Device::Block arrivals_;
  mutable Joint* joint_ = nullptr;
};

}  // namespace convlet::cuda
