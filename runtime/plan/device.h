// The interface between the planner and the hardware.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "convlet/error.h"
#include "runtime/plan/lookahead.h"
#include "runtime/plan/problem.h"

namespace convlet {

/// The device addresses for one run of a kernel, in the order of its Problem. Absent ones are null.
struct Buffers {
  std::array<const void*, 8> inputs{};
  std::array<void*, 3> outputs{};
  void* workspace = nullptr;
  void* packed = nullptr;
  Lookahead* lookahead = nullptr;  // only in a chain
};

/// How a kernel can share one GPU launch with others. A kernel that allows one of these also allows
/// those listed before it.
enum class Joins : std::uint8_t {
  never,
  beside,     // with kernels that do not depend on each other
  by_sample,  // with kernels that read only their own sample of earlier kernels' results
};
constexpr std::size_t most_joined = 16;

/// One way to solve a problem. `run` never allocates: all it needs is in the workspace.
struct Kernel {
  std::string name;
  std::size_t workspace_bytes = 0;
  std::function<void(const Buffers&)> run;
  /// For constant weights: `pack` fills Buffers::packed once, and every run reads that.
  std::size_t packed_bytes = 0;
  std::function<void(const Buffers&)> pack{};
  /// The kernel works in tiles of this many lines, so a strip must begin at a multiple of it.
  int line_unit = 1;
  Joins joins = Joins::never;
  /// So slow that it is not even timed, unless nothing else fits.
  bool last_resort = false;
  bool from_library = false;  // of cuDNN or cuBLAS
};

/// "conv by cudnn fft". It is the same for all shapes, fusions and variants of an algorithm.
std::string kernel_id(const Problem& problem, const Kernel& kernel);
/// The shapes of its inputs and outputs, each after a space.
std::string shapes_of(const Problem& problem);

struct Step;

/// The part of a CPU device that runs chains; see chain.h.
class Cores {
 public:
  virtual ~Cores() = default;

  virtual int count() const = 0;
  /// Calls work(i) for each i below `tasks`, on all the cores. `work` must not throw.
  virtual void for_each(int tasks, const std::function<void(int)>& work) = 0;
  /// Kernels that use only the calling thread, so that several can run at once.
  virtual std::vector<Kernel> candidates_for_one(const Problem& problem) = 0;
  /// `wholes` has each step's buffers for the whole batch. Unless `seconds` is empty, one core adds
  /// its time in each step to it.
  virtual void run_chain(std::span<const Step> steps, std::span<const Buffers> wholes,
                         std::span<double> seconds) = 0;
};

/// A failure of the device or its libraries, which another device might not have.
class DeviceError : public Error {
 public:
  explicit DeviceError(const std::string& message, ErrorKind kind = ErrorKind::device)
      : Error(kind, message) {}

  void blame(const Problem& problem, const Kernel& running) {
    kernel = kernel_id(problem, running);
    shapes = shapes_of(problem);
    in_library = running.from_library;
  }

  std::string kernel;  // the id of the one that was running, if that is known
  std::string shapes;
  bool in_library = false;  // whether that kernel is a library's
};

class OutOfMemory : public DeviceError {
 public:
  explicit OutOfMemory(const std::string& message) : DeviceError(message, ErrorKind::memory) {}
};

/// Kernels, uploads and clears may be queued, and run later in their order. Downloads wait for
/// them.
class Device {
 public:
  using Block = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

  virtual ~Device() = default;

  /// "cpu"
  virtual std::string name() const = 0;
  /// "AVX-512, 2 threads"
  virtual std::string detail() const = 0;
  virtual std::string driver_version() const { return {}; }

  /// The kernels that solve a problem, best first. None means that the device cannot.
  virtual std::vector<Kernel> candidates(const Problem& problem) = 0;

  /// Null if it runs every step on the whole batch.
  virtual Cores* cores() { return nullptr; }

  virtual bool is_host() const = 0;
  /// The memory that can be allocated now, and the memory that the device's libraries hold. Only
  /// GPUs implement these.
  virtual std::size_t free_bytes() { return 0; }
  virtual std::size_t own_bytes() const { return 0; }

  /// Memory that is filled with zeros.
  virtual Block allocate(std::size_t bytes) = 0;
  virtual void clear(void* to, std::size_t bytes) = 0;
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;

  /// A function like download(), except that on a GPU it does not wait: it gives what was there at
  /// its previous call.
  using Peek = std::function<void(void* to, const void* from, std::size_t bytes)>;
  virtual Peek make_peek() { return std::bind_front(&Device::download, this); }
  static constexpr std::size_t most_peeked_bytes = 64;

  virtual void synchronize() {}
  /// After a failure: whether every later call will fail too.
  virtual bool has_crashed() { return false; }
  /// In seconds, by the device's own clock.
  virtual double time(const std::function<void()>& work);
  /// Makes one launch of kernels that join. `samples` is 0 unless they join by sample.
  virtual void launch_together(int /*samples*/, const std::function<void()>& kernels) { kernels(); }
  /// Records the launches that `kernels` makes, as a CUDA graph does, and returns a function that
  /// replays them. Empty if the device cannot record.
  virtual std::function<void()> record(const std::function<void()>& /*kernels*/) { return {}; }

  /// Measures the peak rate of multiply-adds, in flops. 0 if the device cannot measure it.
  virtual double peak_flops() { return 0; }

  virtual std::size_t real_bytes() const { return sizeof(float); }
  std::size_t element_bytes(DType dtype) const {
    return dtype == DType::real ? real_bytes() : bytes_of(dtype);
  }
  std::size_t bytes(const TensorType& type) const {
    return element_bytes(type.dtype) * static_cast<std::size_t>(type.size());
  }
};

/// A device whose memory is the process's own.
class HostDevice : public Device {
 public:
  /// Kernels load whole vectors and ignore the lanes they do not need, so this many bytes past
  /// the end of every block can be read.
  static constexpr std::size_t slack_bytes = 512;

  bool is_host() const override { return true; }
  Block allocate(std::size_t bytes) override;
  void clear(void* to, std::size_t bytes) override;
  void upload(void* to, const void* from, std::size_t bytes) override;
  void download(void* to, const void* from, std::size_t bytes) override;
};

}  // namespace convlet
