// Every derived gradient against central differences of the loss, on the reference device.
#include <gtest/gtest.h>

#include <cmath>

#include "doctor/layer_cases.h"
#include "runtime/graph/random.h"
#include "runtime/reference/reference.h"

namespace convlet::test {
namespace {

class Gradients : public testing::TestWithParam<TrialCase> {};

TEST_P(Gradients, MatchFiniteDifferences) {
  const auto device = make_reference_device();
  const Trial trial(GetParam(), Mode::train, *device);
  const auto region = [&](Region name) {
    return reinterpret_cast<double*>(trial.memory.at({name}));
  };
  const auto loss = [&] {
    region(Region::results)[0] = 0;
    trial.memory.run(trial.plans[0]);
    return region(Region::results)[0] / GetParam().batch_size;
  };
  loss();
  const std::vector gradients(region(Region::gradients),
                              region(Region::gradients) + trial.network.parameter_size);

  // A random direction tries every element of a tensor at once. The step is so small that it is
  // unlikely to cross a kink, and in double precision it can be.
  constexpr double step = 1e-8;
  RandomStream random(5, RandomStream::Purpose::weights, 0);
  for (const Weight& weight : trial.network.weights) {
    if (weight.home.region != Region::parameters) continue;
    std::vector<double> direction(weight.type.size());
    double derived = 0;
    for (std::size_t i = 0; i < direction.size(); ++i) {
      direction[i] = 2 * random.uniform() - 1;
      derived += direction[i] * gradients[weight.home.offset + i];
    }
    const auto move = [&](double distance) {
      for (std::size_t i = 0; i < direction.size(); ++i)
        region(Region::parameters)[weight.home.offset + i] += distance * direction[i];
    };
    move(step);
    const double ahead = loss();
    move(-2 * step);
    const double behind = loss();
    move(step);
    EXPECT_NEAR(derived, (ahead - behind) / (2 * step), 1e-6 + 1e-5 * std::abs(derived))
        << weight.name;
  }
}

INSTANTIATE_TEST_SUITE_P(Layers, Gradients, testing::ValuesIn(layer_cases),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace convlet::test
