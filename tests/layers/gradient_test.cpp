// Every derived gradient against central differences of the loss, on the reference device.
#include <gtest/gtest.h>

#include "model/check/layer_cases.h"

namespace convlet::test {
namespace {

class Gradients : public testing::TestWithParam<TrialCase> {};

TEST_P(Gradients, MatchFiniteDifferences) {
  const auto checks =
      check_gradients(GetParam().architecture(), GetParam().objective(), GetParam().batch_size);
  EXPECT_GE(checks.size(), 3);
  for (const GradientCheck& check : checks)
    EXPECT_NEAR(check.derived, check.measured, 1e-6 + 1e-5 * std::abs(check.derived))
        << check.tensor;
}

INSTANTIATE_TEST_SUITE_P(Layers, Gradients, testing::ValuesIn(layer_cases),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace convlet::test
