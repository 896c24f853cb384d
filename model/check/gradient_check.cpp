#include <algorithm>
#include <cmath>

#include "model/check/trial.h"

#include "runtime/graph/random.h"
#include "runtime/reference/reference.h"

namespace convlet {

std::vector<GradientCheck> check_gradients(const Architecture& architecture,
                                           const Objective& objective, int batch_size) {
  const auto device = make_reference_device();
  const Trial trial(architecture, objective, batch_size, Mode::train, *device);
  const Plan& plan = trial.plans[0];
  const auto region = [&](Region name) {
    return reinterpret_cast<double*>(trial.memory.at({name}));
  };
  const std::span forward(plan.steps.begin(),
                          std::ranges::find(plan.steps, Phase::backward, &Step::phase));
  const auto loss = [&] {
    region(Region::results)[0] = 0;
    trial.memory.run(plan, forward);
    return region(Region::results)[0] / batch_size;
  };
  trial.memory.run(plan);

  // A random direction tries every element of a tensor at once. The step is so small that it is
  // unlikely to cross a kink, and in double precision it can be.
  constexpr double step = 1e-8;
  RandomStream random(5, RandomStream::Purpose::weights, 0);
  const auto check = [&](const Weight& weight) {
    GradientCheck result{weight.name};
    std::vector<double> direction(weight.type.size());
    for (std::size_t i = 0; i < direction.size(); ++i) {
      direction[i] = 2 * random.uniform() - 1;
      result.derived += direction[i] * region(Region::gradients)[weight.location.offset + i];
    }
    const auto move = [&](double distance) {
      for (std::size_t i = 0; i < direction.size(); ++i)
        region(Region::parameters)[weight.location.offset + i] += distance * direction[i];
    };
    move(step);
    const double ahead = loss();
    move(-2 * step);
    result.measured = (ahead - loss()) / (2 * step);
    move(step);
    result.ok =
        std::abs(result.derived - result.measured) <= 1e-6 + 1e-5 * std::abs(result.derived);
    return result;
  };
  std::vector<GradientCheck> checks;
  for (const Weight& weight : trial.network.weights) {
    if (weight.location.region != Region::parameters) continue;
    // A large model has so many kinks that the step may cross one, so up to three directions are
    // tried. A wrong gradient fails in every direction.
    GradientCheck& result = checks.emplace_back();
    for (int attempt = 0; attempt < 3 && !result.ok; ++attempt) result = check(weight);
  }
  return checks;
}

}  // namespace convlet
