#include "runtime/cuda/gpu.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace convlet::cuda {
namespace {

constexpr std::size_t staging_bytes = 4 << 20;

DevicePointer address(const void* pointer) { return reinterpret_cast<DevicePointer>(pointer); }

}  // namespace

Gpu::Gpu(std::shared_ptr<Context> context)
    : context_(std::move(context)), driver_(context_->driver) {
  const Driver& driver = driver_;
  stream_ = create(driver.cuStreamCreate, driver.cuStreamDestroy_v2, stream_non_blocking);

  const std::string ptx(kernels_ptx.begin(), kernels_ptx.end());
  module_ = create(driver.cuModuleLoadData, driver.cuModuleUnload, ptx.c_str());
#define CONVLET_FIND(name, Type) \
  driver.cuModuleGetFunction(&functions_.emplace_back(), module_.get(), "convlet_" #name);
  CONVLET_KERNELS(CONVLET_FIND)

  for (Staging& staging : staging_) staging = pinned(staging_bytes);
  arrivals_ = allocate(arrival_bytes);
}

Gpu::~Gpu() { driver_.cuStreamSynchronize.unchecked(stream()); }

Gpu::Staging Gpu::pinned(std::size_t bytes) const {
  return {create(driver_.cuMemAllocHost_v2, driver_.cuMemFreeHost, bytes),
          create(driver_.cuEventCreate, driver_.cuEventDestroy_v2, event_disable_timing)};
}

std::array<std::size_t, 2> Gpu::memory() const {
  std::size_t free = 0;
  std::size_t total = 0;
  driver_.cuMemGetInfo_v2(&free, &total);
  return {free, total};
}

Device::Block Gpu::allocate(std::size_t bytes) {
  if (bytes == 0) return {};
  DevicePointer pointer = 0;
  driver_.cuMemAlloc_v2(&pointer, bytes);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the libraries take device addresses as pointers
  Device::Block block(reinterpret_cast<std::byte*>(pointer), [this](std::byte* freed) {
    const Context::Lock lock(*context_);
    driver_.cuStreamSynchronize.unchecked(stream());
    driver_.cuMemFree_v2.unchecked(address(freed));
  });
  clear(block.get(), bytes);
  return block;
}

void Gpu::clear(void* to, std::size_t bytes) const {
  if (bytes > 0) driver_.cuMemsetD8Async(address(to), 0, bytes, stream());
}

void Gpu::upload(void* to, const void* from, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes;) {
    if (staged_ == staging_bytes) {
      driver_.cuEventRecord(staging_[0].copied.get(), stream());
      driver_.cuEventSynchronize(staging_[1].copied.get());
      std::swap(staging_[0], staging_[1]);
      staged_ = 0;
    }
    const std::size_t size = std::min(bytes - done, staging_bytes - staged_);
    void* buffer = static_cast<std::byte*>(staging_[0].bytes.get()) + staged_;
    std::memcpy(buffer, static_cast<const std::byte*>(from) + done, size);
    driver_.cuMemcpyHtoDAsync_v2(address(to) + done, buffer, size, stream());
    staged_ = round_up<std::size_t>(staged_ + size, 64);
    done += size;
  }
}

void Gpu::download(void* to, const void* from, std::size_t bytes) const {
  // A copy into unpinned memory has either finished or failed when the call returns.
  driver_.cuMemcpyDtoHAsync_v2(to, address(from), bytes, stream());
  synchronize();
}

void Gpu::synchronize() const { driver_.cuStreamSynchronize(stream()); }

bool Gpu::has_crashed() const { return driver_.cuStreamSynchronize.unchecked(stream()) != 0; }

std::function<void()> Gpu::record(const std::function<void()>& kernels) const {
  if (!driver_.has_graphs ||
      driver_.cuStreamBeginCapture_v2.unchecked(stream(), capture_relaxed) != 0)
    return {};
  bool whole = true;
  try {
    kernels();
  } catch (const DeviceError&) {
    whole = false;  // the kernels have run before, so a library is refusing the capture
  }
  Handle graph = nullptr;
  if (driver_.cuStreamEndCapture.unchecked(stream(), &graph) != 0) return {};
  const Owned captured(graph, driver_.cuGraphDestroy.unchecked);
  Handle executable = nullptr;
  if (!whole || driver_.cuGraphInstantiateWithFlags.unchecked(&executable, graph, 0) != 0)
    return {};
  const auto destroy = [this](Handle handle) {
    const Context::Lock lock(*context_);
    driver_.cuGraphExecDestroy.unchecked(handle);
  };
  return [this, owned = Owned(executable, destroy)] {
    const Context::Lock lock(*context_);
    driver_.cuGraphLaunch(owned.get(), stream());
  };
}

double Gpu::time(const std::function<void()>& work) const {
  const Owned start = create(driver_.cuEventCreate, driver_.cuEventDestroy_v2, 0U);
  const Owned end = create(driver_.cuEventCreate, driver_.cuEventDestroy_v2, 0U);
  driver_.cuEventRecord(start.get(), stream());
  work();
  driver_.cuEventRecord(end.get(), stream());
  driver_.cuEventSynchronize(end.get());
  float milliseconds = 0;
  driver_.cuEventElapsedTime(&milliseconds, start.get(), end.get());
  return milliseconds / 1000;
}

Device::Peek Gpu::make_peek() const {
  const auto last = make_in<Staging>(context_, pinned(Device::most_peeked_bytes));
  std::memset(last->bytes.get(), 0, Device::most_peeked_bytes);
  return [this, last](void* to, const void* from, std::size_t bytes) {
    const Context::Lock lock(*context_);
    driver_.cuEventSynchronize(last->copied.get());
    std::memcpy(to, last->bytes.get(), bytes);
    driver_.cuMemcpyDtoHAsync_v2(last->bytes.get(), address(from), bytes, stream());
    driver_.cuEventRecord(last->copied.get(), stream());
  };
}

void Gpu::launch_together(int samples, const std::function<void()>& kernels) const {
  static_assert(most_joined <= Jobs::most);
  Joint joint{samples};
  joint_ = &joint;
  kernels();  // they only add themselves to the joint launch, and so cannot throw
  joint_ = nullptr;
  launch(joint.jobs, joint.blocks);
}

void Gpu::add_job(Job::Kind kind, int blocks, const void* kernel, std::size_t bytes) const {
  Job& job = joint_->jobs.jobs[joint_->jobs.count++];
  job = {kind, joint_->samples > 0 ? 0 : joint_->blocks, blocks, {}};
  std::memcpy(job.kernel, kernel, bytes);
  joint_->blocks = job.first_block + blocks;
}

unsigned* Gpu::arrivals() const {
  return reinterpret_cast<unsigned*>(arrivals_.get()) +
         (joint_ != nullptr ? joint_->jobs.count * arrivals_per_job : 0);
}

void Gpu::launch(Handle function, int blocks, void* kernel) const {
  driver_.cuLaunchKernel(function, blocks, 1, 1, block_threads, 1, 1, 0, stream(), &kernel,
                         nullptr);
}

}  // namespace convlet::cuda
