#include <gmock/gmock.h>

#include "app/api/access.h"
#include "convlet/convlet.h"
#include "tests/support/files.h"
#include "tests/support/random_graph.h"

namespace convlet::test {
namespace {

using CachedFeatures = InFolder;

/// The reference device keeps no features. Returns whether the CPU did.
bool expect_the_same_with_features(const std::string& text, const std::vector<std::string>& frozen,
                                   const Dataset& data) {
  bool cached = false;
  const auto train_on = [&](const char* device, Model& model) {
    model.freeze(frozen);
    TrainOptions options{.epochs = 1,
                         .batch_size = 8,
                         .optimizer = Optimizer::sgd,
                         .learning_rate = 0.01,
                         .device = {.name = device}};
    options.callbacks.on_progress = [&](const LoadProgress& /*progress*/) { cached = true; };
    return train(model, data, options);
  };
  Model plain = Model::create(text, data), fast = plain;
  const TrainResult expected = train_on("reference", plain), actual = train_on("cpu", fast);
  SCOPED_TRACE(fmt::format("{} frozen: {}", text, frozen));
  EXPECT_NEAR(actual.epochs[0].loss, expected.epochs[0].loss, 1e-4);
  EXPECT_NEAR(actual.test.value().nll, fast.evaluate(data, {.mc_samples = 0}).metrics.nll, 1e-5);
  EXPECT_THAT(state_of(fast).values.parameters,
              testing::Pointwise(testing::FloatNear(1e-4F), state_of(plain).values.parameters));
  return cached;
}

TEST_F(CachedFeatures, ChangeNothingOnRandomGraphs) {
  write_stripes("d", "train", 18);
  write_stripes("d", "test", 6);
  const Dataset data = Dataset::open("d");
  int cached = 0;
  for (int seed = 100; seed < 150; ++seed) {
    const RandomGraph graph(seed, 1);
    cached += expect_the_same_with_features(graph.text, graph.frozen, data) ? 1 : 0;
  }
  EXPECT_GT(cached, 8);
  EXPECT_TRUE(expect_the_same_with_features(
      "conv(4,3) relu dropout(0.25) maxpool(3,stride=1,padding=1) flatten dense", {"backbone"},
      data));
}

}  // namespace
}  // namespace convlet::test
