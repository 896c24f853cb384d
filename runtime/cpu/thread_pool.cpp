#include "runtime/cpu/thread_pool.h"

#include <chrono>
#include <cstdint>
#include <memory>
#include <system_error>

#include "runtime/system/fail.h"
#include "runtime/system/fork.h"

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace convlet::cpu {
namespace {

#ifdef __SSE2__
/// Gradients fade into denormals as a model learns, and many CPUs take a slow path for each.
class FlushDenormals {
 public:
  FlushDenormals() { _mm_setcsr(saved_ | flush_results | flush_inputs); }
  ~FlushDenormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned flush_results = 0x8000;
  static constexpr unsigned flush_inputs = 0x0040;
  unsigned saved_ = _mm_getcsr();
};
void relax() { _mm_pause(); }
#elif defined(__aarch64__)
class FlushDenormals {
 public:
  FlushDenormals() {
    asm volatile("mrs %0, fpcr" : "=r"(saved_));
    set(saved_ | flush);
  }
  ~FlushDenormals() { set(saved_); }

 private:
  static void set(std::uint64_t control) { asm volatile("msr fpcr, %0" : : "r"(control)); }

  static constexpr std::uint64_t flush = 1 << 24;
  std::uint64_t saved_ = 0;
};
void relax() { asm volatile("yield"); }
#else
struct FlushDenormals {};
void relax() {}
#endif

/// Spins, since the next kernel is usually microseconds away. It never yields: a thread that yields
/// loses the rest of its time slice to a busy process, while one that sleeps is woken promptly.
bool spin_until(const auto& ready) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  do {
    for (int i = 0; i < 32; ++i) {
      if (ready()) return true;
      relax();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

ThreadPool::ThreadPool(int threads) : shares_(threads) { start(); }

ThreadPool::~ThreadPool() {
  if (started_at_fork_ != fork_count()) forget_parents_threads();
  stop();
}

void ThreadPool::start() {
  started_at_fork_ = fork_count();
  try {
    for (int thread = 1; thread < threads(); ++thread)
      helpers_.emplace_back(&ThreadPool::serve, this, thread);
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start {} threads: {}; ask for fewer", threads(), error.what());
  }
}

void ThreadPool::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
  helpers_.clear();
}

/// After fork() the parent's threads do not exist, but may have held the mutex or been waiting.
/// Joining them or destroying what they waited on would hang, so these objects are overwritten
/// without running their destructors.
void ThreadPool::forget_parents_threads() {
  for (std::thread& helper : helpers_) std::construct_at(&helper);
  helpers_.clear();
  std::construct_at(&mutex_);
  std::construct_at(&wake_);
  job_ = 0;
  helping_ = 0;
  sleeping_ = 0;
  stopping_ = false;
}

void ThreadPool::wait_until(const auto& ready) {
  if (spin_until(ready)) return;
  std::unique_lock lock(mutex_);
  ++sleeping_;
  wake_.wait(lock, ready);
  --sleeping_;
}

void ThreadPool::wake_sleepers() {
  if (sleeping_ == 0) return;
  const std::scoped_lock lock(mutex_);
  wake_.notify_all();
}

void ThreadPool::run(int count, const void* context, Function function) {
  [[maybe_unused]] const FlushDenormals flush;
  if (count == 1 || threads() == 1) {
    for (int task = 0; task < count; ++task) function(context, task, 0);
    return;
  }
  if (started_at_fork_ != fork_count()) {
    forget_parents_threads();
    start();
  }
  context_ = context;
  function_ = function;
  for (int thread = 0; thread < threads(); ++thread) {
    shares_[thread].next = static_cast<int>(std::int64_t{count} * thread / threads());
    shares_[thread].end = static_cast<int>(std::int64_t{count} * (thread + 1) / threads());
  }
  ++job_;
  wake_sleepers();
  take_tasks(0);
  ++job_;
  wait_until([&] { return helping_ == 0; });
}

void ThreadPool::take_tasks(int thread) {
  for (int i = 0; i < threads(); ++i) {
    Share& share = shares_[(thread + i) % threads()];
    while (share.next < share.end)
      if (const int task = share.next++; task < share.end) function_(context_, task, thread);
  }
}

void ThreadPool::serve(int thread) {
  [[maybe_unused]] const FlushDenormals flush;
  for (unsigned job = 0; !stopping_;) {
    wait_until([&] { return job_ != job || stopping_; });
    job = job_;
    if (job % 2 == 0) continue;
    // Count this thread as helping before checking the job again: the caller closes the job, and
    // then waits until that count is 0.
    ++helping_;
    if (job_ == job) take_tasks(thread);
    if (--helping_ == 0 && job_ != job) wake_sleepers();
  }
}

}  // namespace convlet::cpu
