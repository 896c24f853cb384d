// Chains run strips of the batch through several steps, and must give what whole steps give.
#include "runtime/plan/chain.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "model/check/layer_cases.h"
#include "runtime/cpu/cpu.h"
#include "runtime/graph/random.h"
#include "runtime/reference/reference.h"

namespace convlet::test {
namespace {

/// What the chains of some plans have had in them.
struct Seen {
  void add(const Plan& plan) {
    for (const Step& step : plan.steps) {
      if (!step.chain) continue;
      (step.chain->strips.bands > 1 ? in_bands : in_groups).insert(name_of(step.problem.op));
      for (const Chain::Link& link : step.chain->variants[0]) copies += link.copies.size();
    }
  }

  std::set<std::string> in_bands, in_groups;
  std::size_t copies = 0;
};

void expect_chains_agree(const TrialCase& layers, Mode mode, Seen& seen) {
  const auto reference = make_reference_device();
  const auto expected = Trial(layers, mode, *reference).outcome();
  const auto cpu = make_cpu_device(3);
  for (const int cache_floats : {600, 4000, 1 << 20}) {
    Trial trial(layers, mode, *cpu, {.cache_floats = cache_floats, .longest_chains = true});
    EXPECT_EQ(disagreement(trial, expected), "")
        << layers.layers << " on " << layers.batch_size << "x" << layers.shape.to_string()
        << ", mode " << static_cast<int>(mode) << ", cache " << cache_floats;
    seen.add(trial.plans[0]);
  }
}

TEST(Chains, EveryLayerMatchesTheReference) {
  Seen seen;
  for (TrialCase layers : layer_cases) {
    for (const Mode mode : {Mode::train, Mode::sample}) expect_chains_agree(layers, mode, seen);
    if (layers.architecture().image.size() > 100 || layers.batch_size > 9) continue;
    layers.batch_size = 19;  // enough for groups of two sizes
    expect_chains_agree(layers, Mode::train, seen);
  }
  EXPECT_THAT(seen.in_groups,
              testing::IsSupersetOf({"conv", "conv_grad_weight", "linear_grad_weight", "dropout",
                                     "batch_stats", "batchnorm_grad_input", "dot_pixels", "concat",
                                     "slice", "avgpool_grad", "layernorm_grad"}));
}

TEST(Chains, BandsOfLinesMatchTheReferenceUnderAnyWindow) {
  RandomStream random(16, RandomStream::Purpose::weights, 0);
  const auto pick = [&](int low, int high) {
    return low + static_cast<int>(random.uniform() * (high - low + 1));
  };
  Seen seen;
  for (int i = 0; i < 24; ++i) {
    const int channels = i % 4 == 0 ? 16 : pick(3, 9);
    std::string text = fmt::format("conv({},1,bias=false) batchnorm silu", channels);
    for (int layer = 0; layer < 2; ++layer) {
      const std::array<int, 6> n{pick(1, 4), pick(1, 2), pick(1, 2),
                                 pick(0, 2), pick(0, 2), pick(0, 1)};
      text += i % 4 == 0 ? " residual(conv(16,3,padding=1,bias=false) batchnorm) tanh"
                         : fmt::format(
                               " conv({},{}x2,stride={}x1,dilation={}x1,padding={}x{}x1x0,groups={}"
                               ",bias=false)"
                               " batchnorm relu6",
                               channels, n[0], n[1], n[2], n[3], n[4], n[5] == 0 ? 1 : channels);
    }
    text += i % 2 == 0 ? " maxpool(3,stride=2,padding=1)"
                       : " avgpool(3,stride=1,padding=1,count_padding=false)";
    const TrialCase layers{"random", {2, pick(41, 55), 5}, pick(2, 5), text.c_str()};
    for (const Mode mode : {Mode::train, Mode::evaluate}) expect_chains_agree(layers, mode, seen);
  }
  EXPECT_THAT(seen.in_bands,
              testing::IsSupersetOf({"conv", "conv_grad_input", "conv_grad_weight", "batch_stats",
                                     "batchnorm_grad_weights", "batchnorm_grad_input", "maxpool",
                                     "maxpool_grad", "avgpool", "add"}));
  EXPECT_GT(seen.copies, 0);
}

TEST(Chains, BandsOfLinesMatchTheReferenceThroughUpsampling) {
  Seen seen;
  for (const int factor : {2, 3})
    for (const char* enlarge :
         {"upsample({0}x2)", "upsample({0}x2,mode=bilinear)",
          "upsample({0}x2,mode=bilinear,align_corners=true)", "conv_transpose(5,{0}x2)"}) {
      const std::string text = fmt::format(
          "conv(4,3,padding=1) tanh(name=skip) avgpool({0}x2) conv(5,1) {1} "
          "tanh(name=up) concat(up,skip) conv(classes,3,padding=1)",
          factor, fmt::format(fmt::runtime(enlarge), factor));
      const TrialCase layers{"bands", {2, 23 * factor, 6}, 2, text.c_str(), "", true};
      for (const Mode mode : {Mode::train, Mode::evaluate}) expect_chains_agree(layers, mode, seen);
    }
  EXPECT_THAT(seen.in_bands,
              testing::IsSupersetOf({"upsample", "upsample_grad", "add_bias", "concat", "slice",
                                     "softmax", "pixel_cross_entropy_grad"}));
}

constexpr const char* inverted_residuals =
    "conv(16,3,stride=2,padding=1) batchnorm relu6 conv(16,3,padding=1) relu "
    "residual(conv(96,1) batchnorm relu6 conv(96,3,groups=96,padding=1) batchnorm relu6 "
    "conv(16,1)) "
    "conv(70,3) relu maxpool(2) dropout(0.2) global_avgpool";

TEST(Chains, ResultsAreTheSameBitsForAnyThreadCount) {
  const auto outcome = [](const TrialCase& layers, Mode mode, int threads) {
    const auto cpu = make_cpu_device(threads);
    return Trial(layers, mode, *cpu).outcome();
  };
  std::vector cases(layer_cases.begin(), layer_cases.end());
  cases.push_back({"large enough for chains", {3, 70, 66}, 5, inverted_residuals});
  for (const TrialCase& layers : cases)
    for (const Mode mode : {Mode::train, Mode::evaluate}) {
      const auto alone = outcome(layers, mode, 1);
      for (const int threads : {2, 7})
        EXPECT_TRUE(outcome(layers, mode, threads) == alone) << layers.name;
    }
}

TEST(Chains, ChangeNoBitOfAPrediction) {
  const auto cpu = make_cpu_device(2);
  for (const char* text :
       {inverted_residuals,
        "conv(32,3,padding=1) relu conv(32,3,padding=1) relu maxpool(3,stride=2) conv(16,1)"})
    for (const int cache_floats : {20'000, 60'000, 1 << 20}) {
      const TrialCase layers{"blocks", {3, 70, 66}, 3, text};
      const auto whole = Trial(layers, Mode::evaluate, *cpu, {.cache_floats = 1}).outcome();
      Trial trial(layers, Mode::evaluate, *cpu,
                  {.cache_floats = cache_floats, .longest_chains = true});
      EXPECT_TRUE(std::ranges::any_of(trial.plans[0].steps,
                                      [](const Step& step) { return step.chain != nullptr; }));
      EXPECT_TRUE(trial.outcome() == whole) << cache_floats;
    }
}

TEST(Chains, TakeLessMemoryThanWholeSteps) {
  const auto cpu = make_cpu_device(2);
  const auto arena = [&](bool fuse) {
    const Trial trial({"blocks", {3, 96, 96}, 16, inverted_residuals}, Mode::train, *cpu,
                      {.fuse = fuse});
    return trial.plans[0].region_bytes[static_cast<int>(Region::arena)];
  };
  EXPECT_LT(arena(true), arena(false) * 2 / 3);
}

}  // namespace
}  // namespace convlet::test
