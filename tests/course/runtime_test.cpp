#include <gmock/gmock.h>

#include "tests/course/twins.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

using testing::FloatNear;
using testing::Pointwise;

constexpr std::size_t no_workspace = 0, any_workspace = SIZE_MAX;

core::Samples few_digits() { return core::Samples::test_digits().batches(3)[0]; }

int steps_with_workspace(const tiny::Plan& plan) {
  return std::count_if(plan.blocks.begin() + plan.graph.size(), plan.blocks.end(),
                       [](const tiny::Block& block) { return block.size > 0; });
}

std::vector<float> gradient_of(tiny::Trainer& trainer, const std::string& name) {
  const tiny::Tensor gradient = trainer.plan[trainer.gradients[trainer.weights.at(name)]];
  return {gradient.data, gradient.data + gradient.size()};
}

core::Model without_dropout(ImageShape shape) {
  return {
      "conv(8,5) relu maxpool(2) conv(16,5) relu maxpool(2) flatten dropout(0) dense(64) relu "
      "dropout(0) dense",
      shape, 10};
}

TEST(TinyRuntime, HasAtMost600Lines) {
  const auto lines = std::ranges::count(read(TINY_RUNTIME_SOURCE), '\n');
  EXPECT_THAT(lines, testing::AllOf(testing::Gt(0), testing::Le(600)));
}

TEST(TinyRuntime, LossAndGradientsEqualTheRealRuntimesWithEitherAlgorithm) {
  core::Samples odd = few_digits();  // not square, and both pools leave out a row and a column
  odd.shape = {1, 19, 27};
  odd.pixels.resize(odd.labels.size() * 19 * 27);
  for (const core::Samples& batch : {few_digits(), odd}) {
    // A step of SGD at a rate of 1 subtracts the gradient.
    const core::Model start = without_dropout(batch.shape);
    core::Trainer real(start, {.optimizer = Optimizer::sgd, .learning_rate = 1});
    const double loss = real.step(batch.images(), batch.labels).loss;
    const auto after = real.model().weights();

    for (const std::size_t limit : {no_workspace, any_workspace}) {
      tiny::Model model = tiny_twin(start);
      model.dropout = 0;
      tiny::Trainer trainer(model, 3, limit);
      ASSERT_EQ(steps_with_workspace(trainer.plan), limit == no_workspace ? 0 : 2);
      EXPECT_NEAR(trainer.step(tiny_dataset(batch), 0), loss, 1e-5);
      for (const auto& [name, weight] : model.weights) {
        std::vector<float> expected = channels_last(weight.shape, after.at(name).values());
        std::ranges::transform(weight.values, expected, expected.begin(), std::minus{});
        ASSERT_GT(std::ranges::max(expected), 1e-3) << name;
        EXPECT_THAT(gradient_of(trainer, name), Pointwise(FloatNear(1e-6), expected)) << name;
      }
    }
  }
}

TEST(TinyRuntime, AdamFollowsTheRealRuntimes) {
  const core::Samples batch = few_digits();
  const core::Model start = without_dropout(batch.shape);
  core::Trainer real(start, {.optimizer = Optimizer::adam, .learning_rate = 0.003});
  tiny::Model model = tiny_twin(start);
  model.dropout = 0;
  tiny::Trainer trainer(model, 3);
  for (int step = 0; step < 5; ++step)
    EXPECT_NEAR(trainer.step(tiny_dataset(batch), 0.003F),
                real.step(batch.images(), batch.labels).loss, 1e-3);
}

TEST(TinyRuntime, GradientsMatchFiniteDifferencesWithDropoutOn) {
  // Noise, since a digit's flat background puts many ReLUs and max-pools exactly on their kinks.
  tiny::Dataset data{{2, 16, 16, 1}, {}, {3, 7}};
  for (int i = 0; i < data.shape.size(); ++i) data.pixels.push_back(tiny::uniform(1, i));
  tiny::Model model{data.shape};
  tiny::Trainer trainer(model, 2);
  const auto loss = [&] {
    trainer.steps = 0;  // the same masks each time
    return trainer.step(data, 0);
  };
  for (auto& [name, weight] : model.weights) {
    loss();
    const std::vector<float> gradient = gradient_of(trainer, name), start = weight.values;
    const auto by_size = [](float x) { return std::abs(x); };
    const auto largest = std::ranges::max_element(gradient, {}, by_size) - gradient.begin();
    const float h = 3e-4F;
    weight.values[largest] = start[largest] + h;
    const float ahead = loss();
    weight.values[largest] = start[largest] - h;
    const float measured = (ahead - loss()) / (2 * h);
    weight.values[largest] = start[largest];
    ASSERT_GT(std::abs(measured), 1e-2) << name;
    EXPECT_NEAR(gradient[largest], measured, 1.5e-3 + 0.02 * std::abs(measured)) << name;
  }
}

TEST(TinyRuntime, AValueWithSeveralReadersGetsTheSumOfTheirGradients) {
  using namespace tiny;
  float three = 3;
  tiny::Graph graph;
  const int w = emit(graph, Source::weight, {}), dy = emit(graph, Source::input, {});
  graph[w].data = &three;
  const int y = emit(graph, add, {}, {emit(graph, multiply, {}, {w, w}), w});
  const int dw = differentiate(graph, y, dy)[w];
  graph[dw].is_output = true;
  tiny::Plan plan = tiny::make_plan(graph);
  plan[dy][0] = 1;
  run(plan);
  EXPECT_EQ(plan[dw][0], 2 * three + 1);
}

TEST(TinyRuntime, TheArenaNeverOverwritesAValueThatIsStillNeeded) {
  for (const std::size_t limit : {no_workspace, std::size_t{52} << 10, any_workspace})
    for (const int batch : {1, 5}) {
      tiny::Model model;
      const tiny::Plan plan = tiny::Trainer(model, batch, limit).plan;
      const int steps = static_cast<int>(plan.graph.size());
      // Follows which value each float holds, without trusting the live ranges.
      std::vector<int> holds(plan.arena.size(), tiny::none);
      const auto floats = [&](int v) {
        return std::span(holds).subspan(plan.blocks[v].offset, plan.blocks[v].size);
      };
      const auto is_intact = [&](int v) {
        return std::ranges::count(floats(v), v) == std::ssize(floats(v));
      };
      std::size_t without_reuse = 0;
      for (int v = 0; v < steps; ++v) {
        without_reuse += plan.blocks[v].size;
        if (plan.graph[v].is(tiny::Source::input)) std::ranges::fill(floats(v), v);
      }
      for (int v = 0; v < steps; ++v) {
        if (plan.graph[v].is(tiny::Source::input) || plan.graph[v].is(tiny::Source::weight))
          continue;
        ASSERT_EQ(plan.blocks[v].size, plan.graph[v].shape.size());
        std::ranges::fill(floats(v), v);
        std::ranges::fill(floats(steps + v), steps + v);
        EXPECT_TRUE(is_intact(v)) << "step " << v;
        for (const int x : plan.graph[v].inputs) EXPECT_TRUE(is_intact(x)) << x << " in step " << v;
      }
      for (int v = 0; v < steps; ++v) EXPECT_TRUE(!plan.graph[v].is_output || is_intact(v)) << v;
      EXPECT_LT(plan.arena.size(), without_reuse * 3 / 4);
    }
}

TEST(TinyRuntime, EachConvolutionGetsIm2colOnlyIfItsOwnWorkspaceFits) {
  tiny::Model model;
  const tiny::Graph graph = tiny::Network(model, 1).graph;
  const std::size_t second = sizeof(float) * 8 * 8 * 5 * 5 * 8,
                    first = sizeof(float) * 24 * 24 * 5 * 5;
  EXPECT_EQ(steps_with_workspace(tiny::make_plan(graph, second - 1)), 0);
  EXPECT_EQ(steps_with_workspace(tiny::make_plan(graph, second)), 1);
  EXPECT_EQ(steps_with_workspace(tiny::make_plan(graph, first)), 2);
}

TEST(TinyRuntime, PassesDisagreeOnlyThroughDropout) {
  const tiny::Dataset data = tiny_dataset(few_digits());
  tiny::Model model;
  const tiny::Passes passes = tiny::predict(model, data.image(0), 4);
  ASSERT_EQ(passes.size(), 4);
  EXPECT_NE(passes[0], passes[1]);
  EXPECT_GT(tiny::summarize(passes).mutual_information, 1e-5);
  const tiny::Passes single = tiny::predict(model, data.image(0));
  model.dropout = 0;
  EXPECT_THAT(tiny::predict(model, data.image(0), 4), testing::Each(single.at(0)));
}

TEST(TinyRuntime, PassesThatAreSureOfDifferentClassesHaveOneBitOfMutualInformation) {
  const tiny::Uncertainty split = tiny::summarize({{1, 0, 0}, {0, 0, 1}});
  EXPECT_FLOAT_EQ(split.confidence, 0.5F);
  EXPECT_FLOAT_EQ(split.entropy, std::log(2.0F));
  EXPECT_FLOAT_EQ(split.mutual_information, std::log(2.0F));
}

}  // namespace
}  // namespace convlet::test
