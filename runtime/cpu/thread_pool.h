#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace convlet::cpu {

/// Runs numbered tasks on a fixed set of threads, of which the caller is one.
///
/// Each thread starts with its own share of the tasks, so that from kernel to kernel it meets the
/// same samples, still in its cache. Then it helps the others, so that a thread whose core is busy
/// with another program holds nobody up. Results must depend on the task, never on the thread.
///
/// In a forked child, the pool starts new threads when it is first used.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int threads() const { return static_cast<int>(shares_.size()); }

  /// Calls work(task, thread) for each task below `count`, with denormals flushed to zero, and
  /// waits for them all. `work` must not throw.
  template <class Work>
  void for_each(int count, const Work& work) {
    run(count, &work, [](const void* context, int task, int thread) {
      (*static_cast<const Work*>(context))(task, thread);
    });
  }

 private:
  using Function = void (*)(const void* context, int task, int thread);
  struct alignas(64) Share {
    std::atomic<int> next;
    int end = 0;
  };

  void run(int count, const void* context, Function function);
  void take_tasks(int thread);
  void serve(int thread);
  void start();
  void stop();
  void forget_parents_threads();
  void wait_until(const auto& ready);
  void wake_sleepers();

  std::vector<Share> shares_;
  const void* context_ = nullptr;
  Function function_ = nullptr;

  std::atomic<unsigned> job_;  // counts up; odd while a job is open to helpers
  std::atomic<int> helping_;
  std::atomic<int> sleeping_;
  std::atomic<bool> stopping_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> helpers_;
  int started_at_fork_ = 0;  // the fork_count() of the process that has the helpers
};

}  // namespace convlet::cpu
