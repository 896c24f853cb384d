// Every CPU kernel, for every instruction set that this machine has, against the reference.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "model/check/layer_cases.h"
#include "runtime/cpu/cpu.h"
#include "runtime/graph/random.h"
#include "runtime/reference/reference.h"
#include "tests/support/strict_device.h"

namespace convlet::test {
namespace {

/// The reference is the slow part, so it runs once for all the devices.
void expect_agreement(const TrialCase& layers, Mode mode, std::initializer_list<Device*> devices,
                      const PlanOptions& options = {}) {
  const auto reference_device = make_reference_device();
  const auto expected = Trial(layers, mode, *reference_device).outcome();
  for (Device* device : devices) {
    Trial trial(layers, mode, *device, options);
    EXPECT_EQ(disagreement(trial, expected), "")
        << layers.layers << " on " << layers.batch_size << "x" << layers.shape.to_string() << ", "
        << device->detail() << ", mode " << static_cast<int>(mode);
  }
}

class Kernels : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (std::ranges::count(usable_instruction_sets(), GetParam()) == 0)
      GTEST_SKIP() << "this CPU does not have " << GetParam();
  }
};

TEST_P(Kernels, EveryCandidateMatchesTheReference) {
  const auto cpu = make_cpu_device(2, GetParam());
  std::set<std::string> ran;
  StrictDevice first(*cpu, 0), second(*cpu, 1), third(*cpu, 2);
  for (const TrialCase& layers : layer_cases)
    expect_agreement(layers, Mode::train, {&first, &second, &third});
  for (StrictDevice* device : {&first, &second, &third}) ran.merge(device->ran);
  EXPECT_THAT(ran, testing::IsSupersetOf({"conv: direct",
                                          "conv: plain",
                                          "conv+relu: direct",
                                          "conv+maxpool+relu: direct",
                                          "conv_grad_input: direct",
                                          "conv_grad_input: plain",
                                          "conv_grad_weight: direct",
                                          "conv_grad_weight: plain",
                                          "maxpool_grad+conv_grad_input: sparse",
                                          "maxpool_grad+conv_grad_input: direct",
                                          "maxpool_grad+conv_grad_weight: sparse",
                                          "maxpool_grad+conv_grad_weight: direct",
                                          "maxpool_grad: vector",
                                          "conv+maxpool+relu: winograd 2x2",
                                          "conv_grad_input: winograd 4x4",
                                          "conv_grad_weight: winograd 4x4",
                                          "conv_grad_weight: winograd 2x2",
                                          "conv+batchnorm+maxpool+relu: direct",
                                          "conv+batchnorm: depthwise",
                                          "conv_grad_input: depthwise",
                                          "conv_grad_weight: depthwise",
                                          "maxpool+relu: vector",
                                          "batchnorm+relu: vector",
                                          "add+relu: vector"}));
}

TEST_P(Kernels, WinogradTakes5x5FiltersAndDensePooledGradients) {
  const auto cpu = make_cpu_device(2, GetParam());
  StrictDevice wide(*cpu, 0), normalized(*cpu, 0);
  expect_agreement({"5x5", {1, 11, 13}, 4, "conv(17,1) conv(19,5,padding=3x1)"}, Mode::train,
                   {&wide});
  EXPECT_THAT(wide.ran, testing::IsSupersetOf({"conv: winograd 2x2 of 5x5",
                                               "conv_grad_input: winograd 2x2 of 5x5",
                                               "conv_grad_weight: winograd 2x2 of 5x5"}));
  expect_agreement(
      {"dense", {1, 16, 20}, 7, "conv(17,1) conv(18,3,padding=1,bias=false) maxpool(2) batchnorm"},
      Mode::train, {&normalized});
  EXPECT_THAT(
      normalized.ran,
      testing::IsSupersetOf({"conv+maxpool: winograd 4x4", "maxpool_grad: vector",
                             "conv_grad_input: winograd 4x4", "conv_grad_weight: winograd 4x4"}));
}

TEST_P(Kernels, WinogradFusesAPoolOfOddSize) {
  const auto cpu = make_cpu_device(3, GetParam());
  for (const Mode mode : {Mode::train, Mode::evaluate}) {
    StrictDevice device(*cpu, 0);
    expect_agreement({"3x3", {1, 23, 22}, 5, "conv(17,1) conv(19,3,padding=1) maxpool(2) relu"},
                     mode, {&device});
    expect_agreement({"5x5", {1, 13, 11}, 4, "conv(17,1) conv(18,5,padding=2x1) maxpool(2)"}, mode,
                     {&device});
    EXPECT_THAT(device.ran, testing::IsSupersetOf({"conv+maxpool+relu: winograd 4x4",
                                                   "conv+maxpool: winograd 2x2 of 5x5"}));
  }
}

TEST_P(Kernels, InferenceMatchesTheReference) {
  const auto cpu = make_cpu_device(3, GetParam());
  StrictDevice device(*cpu, 0);
  for (const TrialCase& layers : layer_cases)
    for (const Mode mode : {Mode::evaluate, Mode::sample})
      expect_agreement(layers, mode, {&device});
}

TEST_P(Kernels, UnfusedPlansMatchTheReference) {
  const auto cpu = make_cpu_device(5, GetParam());
  for (const TrialCase& layers : layer_cases)
    expect_agreement(layers, Mode::train, {cpu.get()}, {.fuse = false});
}

TEST_P(Kernels, RandomConvolutionsMatchTheReference) {
  RandomStream random(2024, RandomStream::Purpose::weights, 0);
  const auto pick = [&](int low, int high) {
    return low + static_cast<int>(random.uniform() * (high - low + 1));
  };
  for (int i = 0; i < 40; ++i) {
    const int groups = pick(0, 3) == 0 ? pick(2, 3) : 1;
    const std::array<int, 12> n{groups * pick(1, 24), groups * pick(1, 24), pick(1, 3), pick(1, 3),
                                pick(1, 2),           pick(1, 2),           pick(0, 2), pick(0, 2),
                                pick(1, 2),           pick(1, 2),           pick(1, 3), pick(1, 2)};
    const std::string text = fmt::format(
        "conv({},1) conv({},{}x{},stride={}x{},padding={}x{},dilation={}x{},groups={}) relu "
        "maxpool({}x{})",
        n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7], n[8], n[9], groups, n[10], n[11]);
    const auto cpu = make_cpu_device(pick(1, 4), GetParam());
    StrictDevice device(*cpu, pick(0, 3) / 3);
    expect_agreement({"random", {3, pick(9, 12), pick(8, 12)}, pick(1, 4), text.c_str()},
                     Mode::train, {&device});
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, Kernels, testing::Values("sse2", "avx2", "avx512", "neon"),
                         [](const auto& test) { return test.param; });

class Bf16Kernels : public Kernels {};

// With no ReLU or max-pool in training, whose choices the rounding would change.
TEST_P(Bf16Kernels, MatchTheReferenceToTheirPrecision) {
  const auto cpu = make_cpu_device(3, GetParam(), true);
  if (cpu->detail().find("and bf16") == std::string::npos)
    GTEST_SKIP() << "this CPU does not have bf16";
  const auto reference_device = make_reference_device();
  std::set<std::string> ran;
  const auto check = [&](const TrialCase& layers, Mode mode) {
    constexpr float slack = 1000;
    const auto expected = Trial(layers, mode, *reference_device).outcome();
    for (const std::size_t rank : {0, 1}) {
      StrictDevice device(*cpu, rank);
      Trial trial(layers, mode, device);
      EXPECT_EQ(disagreement(trial, expected, slack), "") << layers.layers;
      ran.merge(device.ran);
    }
    Trial chained(layers, mode, *cpu, {.cache_floats = 20'000, .longest_chains = true});
    EXPECT_EQ(disagreement(chained, expected, slack), "") << layers.layers;
  };
  for (const char* layers :
       {"conv(18,1) conv(70,3,padding=1) conv(22,3)", "conv(17,1) conv(34,3,padding=2) conv(19,3)",
        "conv(130,1) conv(16,3)", "conv(15,5,stride=2) conv(57,3x2,groups=3,dilation=2)",
        "conv(531,4,stride=4) tanh conv(67,1) tanh", "flatten dense(35) tanh dense(19) tanh"})
    check({"smooth", {2, 17, 19}, 7, layers}, Mode::train);
  check({"fused", {2, 9, 12}, 3, "conv(20,1) conv(37,3) batchnorm relu maxpool(2) conv(5,1) relu6"},
        Mode::evaluate);
  EXPECT_THAT(ran,
              testing::IsSupersetOf({"conv: direct bf16", "conv_grad_input: direct bf16",
                                     "conv_grad_weight: direct bf16", "linear: tiled product bf16",
                                     "linear_grad_input: tiled product bf16",
                                     "linear_grad_weight: tiled product bf16"}));
  if (cpu->detail().find("AMX") != std::string::npos) return;
  EXPECT_THAT(ran,
              testing::IsSupersetOf(
                  {"conv: winograd 2x2 bf16", "conv+batchnorm+maxpool+relu: winograd 2x2 bf16",
                   "conv_grad_input: winograd 2x2 bf16", "conv_grad_input: winograd 4x4 bf16",
                   "conv_grad_weight: winograd 2x2 bf16", "conv_grad_weight: winograd 4x4 bf16"}));
}

INSTANTIATE_TEST_SUITE_P(Cpu, Bf16Kernels, testing::Values("avx512", "amx"),
                         [](const auto& test) { return test.param; });

TEST(Bf16, SaysWhereItIsNotToBeHad) {
  const auto cpu = make_cpu_device(1, usable_instruction_sets().back(), true);
  EXPECT_THAT(cpu->detail(), testing::HasSubstr("but no bf16"));
  expect_agreement({"float", {2, 9, 9}, 3, "conv(16,1) conv(16,3)"}, Mode::train, {cpu.get()});
}

TEST(Planner, EveryLayerTrainsWithNoWorkspace) {
  const auto cpu = make_cpu_device(2);
  for (const TrialCase& layers : layer_cases) {
    const Trial trial(layers, Mode::train, *cpu, {.workspace_limit = 0});
    for (const Step& step : trial.plans[0].steps) EXPECT_EQ(step.kernel.workspace_bytes, 0);
    expect_agreement(layers, Mode::train, {cpu.get()}, {.workspace_limit = 0});
  }
}

}  // namespace
}  // namespace convlet::test
