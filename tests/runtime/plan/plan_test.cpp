#include <gmock/gmock.h>

#include "model/check/trial.h"
#include "runtime/cpu/cpu.h"

namespace convlet::test {
namespace {

using testing::ElementsAre;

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

}  // namespace
}  // namespace convlet::test
