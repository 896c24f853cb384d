#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "runtime/cpu/thread_pool.h"

namespace convlet::test {
namespace {

TEST(ThreadPool, RunsEveryTaskOnceAndNeverTwoOnOneThreadNumber) {
  for (const int threads : {1, 2, 7}) {
    cpu::ThreadPool pool(threads);
    std::vector<std::atomic<int>> busy(threads);
    std::atomic<int> clashes;
    for (int job = 0; job < 3000; ++job) {
      std::vector<int> runs(job % 23);
      pool.for_each(job % 23, [&](int task, int thread) {
        clashes += busy[thread]++;
        ++runs[task];
        --busy[thread];
      });
      ASSERT_THAT(runs, testing::Each(1));
      if (job % 500 == 0)
        std::this_thread::sleep_for(std::chrono::milliseconds(2));  // helpers fall asleep
    }
    EXPECT_EQ(clashes, 0);
  }
}

}  // namespace
}  // namespace convlet::test
