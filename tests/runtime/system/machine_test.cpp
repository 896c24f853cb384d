#include <gmock/gmock.h>

#include "runtime/system/machine.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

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
