#include <gmock/gmock.h>

#include "convlet/doctor.h"

namespace convlet::test {
namespace {

TEST(SelfTest, PassesOnEveryInstructionSet) {
  const Diagnosis diagnosis = diagnose({.device = {.name = "cpu"}, .self_test = true});
  EXPECT_FALSE(diagnosis.self_test_failed) << diagnosis.checks.back().detail;
}

}  // namespace
}  // namespace convlet::test
