// The table of op cases: every kernel against the reference, and every rule against finite
// differences. The GPU's kernels meet the same table in the self-test.
#include <gmock/gmock.h>

#include <numeric>

#include "layers/catalog.h"
#include "model/check/op_cases.h"
#include "runtime/cpu/cpu.h"
#include "runtime/graph/random.h"
#include "runtime/reference/reference.h"
#include "tests/support/strict_device.h"

namespace convlet::test {
namespace {

TEST(Ops, EachHasACase) {
  std::set<std::size_t> kinds;
  for (const OpCase& row : op_cases()) kinds.insert(row.op.index());
  EXPECT_EQ(kinds.size(), std::variant_size_v<Op>);
}

TEST(Ops, EveryCpuKernelMatchesTheReference) {
  for (const std::string& set : usable_instruction_sets()) {
    const auto cpu = make_cpu_device(2, set);
    for (const std::size_t rank : {0, 1}) {
      StrictDevice device(*cpu, rank);
      for (const OpCase& row : op_cases())
        if (!is_only_for_gpus(row.op)) {
          EXPECT_EQ(op_disagreement(row, device, 0), "") << set;
        }
    }
  }
}

// The table has this case too, and so holds each device to it.
TEST(Ops, AMaxPoolPassesNanOn) {
  const auto device = make_reference_device();
  const OpTrial trial({op::MaxPool{{{7, 7}, {1, 1}}}, {{{1, 7, 1, 1}, OpInput::some_nan}}},
                      *device);
  EXPECT_THAT(trial.outcome()[0], testing::ElementsAre(testing::IsNan()));
}

TEST(Ops, EveryRuleMatchesFiniteDifferences) {
  const auto device = make_reference_device();
  RandomStream random(4, RandomStream::Purpose::weights, 0);
  for (const OpCase& row : op_cases()) {
    if (!row.has_gradient) continue;
    const OpTrial trial(row, *device);
    const auto region = [&](Region name) {
      return reinterpret_cast<double*>(trial.memory.at({name}));
    };
    const auto loss = [&] {
      trial.memory.run(trial.plan);
      return std::inner_product(region(Region::results),
                                region(Region::results) + trial.results[0].type.size(),
                                region(Region::statistics), 0.0);
    };
    for (const Value& input : trial.inputs) {
      const Location at = trial.graph.location(input);
      if (at.region != Region::parameters) continue;
      constexpr double step = 1e-7;
      std::vector<double> direction(input.type.size());
      for (double& part : direction) part = 2 * random.uniform() - 1;
      const auto loss_after_moving = [&](double distance) {
        for (std::size_t i = 0; i < direction.size(); ++i)
          region(at.region)[at.offset + i] += distance * direction[i];
        return loss();
      };
      const double ahead = loss_after_moving(step);
      const double measured = (ahead - loss_after_moving(-2 * step)) / (2 * step);
      loss_after_moving(step);
      const double derived = std::inner_product(direction.begin(), direction.end(),
                                                region(Region::gradients) + at.offset, 0.0);
      EXPECT_NEAR(derived, measured, 1e-4 + 1e-5 * std::abs(derived))
          << name_of(row.op) << ", input " << input.id;
    }
  }
}

TEST(Differentiation, FollowsEveryOutputOfAnOp) {
  // The loss reads only the variance, which is the second output of BatchStats.
  Graph graph;
  const Value x = graph.input(TensorType::matrix(3, 2), {Region::parameters});
  const Value variance = graph.emit_many(op::BatchStats{}, {x})[1];
  const Value dy = graph.input(variance.type, {Region::statistics});
  Backward::differentiate(
      graph, variance, dy, [](const Op& /*op*/, Backward& g, const Value& dmean) {
        const Value both = g.graph().emit(op::Add{10, 1}, {dmean, g.output_gradient(1)});
        g.accumulate(g.inputs<1>()[0], op::Scale{}, {g.inputs<1>()[0], both});
      });
  const auto device = make_reference_device();
  const Plan plan = make_plan(graph, *device);
  Memory memory(*device, plan.region_bytes);
  memory.write(Region::parameters, std::array<float, 6>{1, 2, 3, 4, 5, 6});
  memory.write(Region::statistics, std::array<float, 2>{2, -1});
  memory.run(plan);
  std::array<float, 6> dx{};
  memory.read(Region::gradients, dx);
  EXPECT_THAT(dx, testing::ElementsAre(2, -2, 6, -4, 10, -6));
}

}  // namespace
}  // namespace convlet::test
