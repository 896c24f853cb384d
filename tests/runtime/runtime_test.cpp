#include <gmock/gmock.h>

#include <atomic>
#include <numeric>

#include "model/check/trial.h"
#include "runtime/cpu/cpu.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/graph/random.h"
#include "runtime/plan/arena.h"
#include "runtime/system/machine.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

using testing::ElementsAre;

TEST(Random, PhiloxGivesThePublishedAnswers) {
  EXPECT_THAT(philox(0, {0, 0, 0, 0}),
              testing::FieldsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
  EXPECT_THAT(philox(0x299f31d0a4093822, {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}),
              testing::FieldsAre(0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1));
}

TEST(Random, MasksDropTheirShareAndDifferWithEveryPartOfTheKey) {
  constexpr int size = 20'000;
  const op::Dropout op{.chance = 0.3};
  const DropoutMask mask(op, {}, 0);
  const auto share = [](const auto& condition) {
    int count = 0;
    for (int i = 0; i < size; ++i) count += condition(i) ? 1 : 0;
    return 1.0 * count / size;
  };
  EXPECT_NEAR(share([&](int i) { return mask.keeps(i); }), 0.7, 0.01);
  for (const DropoutMask& other : {DropoutMask(op, {.seed = 1}, 0), DropoutMask(op, {.step = 1}, 0),
                                   DropoutMask(op, {}, 1), DropoutMask(op::Dropout{0.3, 1}, {}, 0)})
    EXPECT_NEAR(share([&](int i) { return mask.keeps(i) && other.keeps(i); }), 0.49, 0.015);

  const op::Dropout shared{.chance = 0.3, .shared_mask = true};
  EXPECT_EQ(share([&](int i) {
              return DropoutMask(shared, {}, 0).keeps(i) == DropoutMask(shared, {}, 9).keeps(i);
            }),
            1);
}

TEST(Arena, LiveRangesThatMeetNeverOverlap) {
  RandomStream random(3, RandomStream::Purpose::weights, 0);
  const auto below = [&](int limit) { return static_cast<int>(random.uniform() * limit); };
  for (int round = 0; round < 50; ++round) {
    std::vector<LiveRange> ranges(30);
    for (LiveRange& range : ranges) {
      range = {static_cast<std::size_t>(1 + below(5000)), below(20)};
      range.last = range.first + below(6);
    }
    const std::size_t size = place_in_arena(ranges);
    for (const LiveRange& a : ranges) {
      ASSERT_EQ(a.offset % arena_alignment, 0);
      ASSERT_LE(a.offset + a.bytes, size);
      for (const LiveRange& b : ranges)
        ASSERT_TRUE(&a == &b || a.last < b.first || b.last < a.first ||
                    a.offset + a.bytes <= b.offset || b.offset + b.bytes <= a.offset);
    }
  }
}

TEST(Arena, AChainNeedsOnlyTwoBuffers) {
  std::vector<LiveRange> chain{{1024, 0, 1}, {1024, 1, 2}, {1024, 2, 3}, {1024, 3, 4}};
  EXPECT_EQ(place_in_arena(chain), 2048);
}

std::vector<std::string> names_of(std::span<const Step> steps) {
  std::vector<std::string> names;
  for (const Step& step : steps) names.push_back(name(step.problem));
  return names;
}

TEST(Planner, RunsWhatComesBeforeDropoutOnce) {
  const auto cpu = make_cpu_device(1);
  const Trial trial(
      {"", {1, 8, 8}, 2, "conv(4,3) relu maxpool(2) residual(dropout(0.5), shortcut=tanh)"},
      Mode::sample, *cpu);
  const Plan& plan = trial.plans[0];
  EXPECT_THAT(names_of(plan.once()), ElementsAre("scale_pixels", "conv+maxpool+relu", "tanh"));
  EXPECT_THAT(names_of(plan.repeated()),
              ElementsAre("dropout", "add", "transpose", "linear", "softmax"));

  // What ran once must survive the passes.
  std::vector<float> first(6);
  std::vector<float> again(6);
  trial.memory.run(plan);
  trial.memory.read(Region::results, first);
  trial.memory.run(plan, plan.repeated());
  trial.memory.read(Region::results, again);
  EXPECT_EQ(first, again);
}

TEST(Planner, ComputesNoGradientForTheImages) {
  const auto cpu = make_cpu_device(1);
  const Trial trial({"", {1, 8, 8}, 2, "avgpool(2) conv(4,3)"}, Mode::train, *cpu);
  const std::vector<std::string> names = names_of(trial.plans[0].steps);
  EXPECT_THAT(names, testing::Contains("conv_grad_weight"));
  EXPECT_THAT(names,
              testing::Each(testing::Not(testing::AnyOf("conv_grad_input", "avgpool_grad"))));
}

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

class Machine : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    if (on_windows) GTEST_SKIP() << "cgroups are Linux's";
  }
};

TEST_F(Machine, ObeysTheQuotaOfACgroupAboveItsOwn) {
  const int all = usable_cores(".");
  write("proc/self/cgroup", "0::/outer/inner\n");
  write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  EXPECT_EQ(usable_cores("."), all);
  write("sys/fs/cgroup/outer/cpu.max", "50000 100000\n");
  write("sys/fs/cgroup/outer/memory.max", "1048576\n");
  EXPECT_EQ(usable_cores("."), 1);
  EXPECT_EQ(usable_memory("."), 1048576);
}

TEST_F(Machine, ReadsCgroupsOfVersion1) {
  const int all = usable_cores(".");
  write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(usable_cores("."), all);
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(usable_cores("."), 1);
}

}  // namespace
}  // namespace convlet::test
