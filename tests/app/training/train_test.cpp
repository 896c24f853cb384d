#include <cmath>

#include "app/api/access.h"
#include "convlet/convlet.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

class Training : public InFolder {
 protected:
  static Dataset stripes() {
    write_stripes("stripes", "train", 301);
    write_stripes("stripes", "t10k", 30);
    return Dataset::open("stripes");
  }

  static std::vector<float> weights_after(const TrainOptions& options) {
    const Dataset data = stripes();
    Model model = Model::create(
        "conv(24,3,padding=1) batchnorm relu conv(9,3) relu maxpool(2) flatten dropout(0.3) dense",
        data);
    train(model, data, options);
    return state_of(model).values.parameters;
  }
};

TEST_F(Training, TheDefaultsLearnTheDigits) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "too slow under the sanitizers";
#endif
  const Dataset digits = Dataset::open("digits");
  Model model = Model::create("", digits);
  const TrainResult result = train(model, digits);
  EXPECT_GE(result.test.value().accuracy, 0.965);
  EXPECT_EQ(model.evaluate(digits).metrics.nll, result.test->nll);
}

TEST_F(Training, EveryOptimizerAndScheduleLearnsAtItsDefaultRate) {
  const Dataset data = stripes();
  for (const Optimizer optimizer : {Optimizer::sgd, Optimizer::adam, Optimizer::adamw})
    for (const Schedule schedule : {Schedule::constant, Schedule::cosine, Schedule::one_cycle}) {
      Model model = Model::create("conv(4,3) relu flatten dense", data);
      const TrainResult result =
          train(model, data,
                {.epochs = 12, .batch_size = 8, .optimizer = optimizer, .schedule = schedule});
      EXPECT_LT(result.epochs.back().loss, result.epochs.front().loss);
      EXPECT_EQ(result.test.value().accuracy, 1);
    }
}

TEST_F(Training, TheSameSeedAndThreadsGiveTheSameBytes) {
  const auto run = [](std::uint64_t seed) {
    return weights_after({.epochs = 2, .batch_size = 50, .seed = seed, .device = {"cpu", 3}});
  };
  EXPECT_EQ(run(4), run(4));
  EXPECT_NE(run(4), run(5));
}

TEST_F(Training, AnyThreadCountGivesTheSameWeights) {
  const auto step = [](int threads) {
    return weights_after({.epochs = 1,
                          .batch_size = 512,
                          .optimizer = Optimizer::sgd,
                          .learning_rate = 0.1,
                          .schedule = Schedule::constant,
                          .device = {"cpu", threads}});
  };
  for (const int threads : {2, 7}) EXPECT_EQ(step(threads), step(1));
}

TEST_F(Training, DivergenceLeavesTheLastGoodEpoch) {
  const Dataset data = stripes();
  Model model = Model::create("flatten dense", data);
  std::vector<float> last_good;
  // The decay multiplies the weights by −9 in each step.
  const TrainOptions options{.epochs = 50,
                             .batch_size = 30,
                             .optimizer = Optimizer::sgd,
                             .learning_rate = 1,
                             .weight_decay = 10,
                             .schedule = Schedule::constant,
                             .callbacks = {.on_epoch = [&](const EpochResult&) {
                               last_good = state_of(model).values.parameters;
                             }}};
  EXPECT_THAT(failure_of([&] { train(model, data, options); }),
              fails_with(ErrorKind::diverged, "learning_rate"));
  EXPECT_EQ(state_of(model).values.parameters, last_good);
  EXPECT_TRUE(state_of(model).values.all_finite());
}

TEST_F(Training, TheHeldOutImagesCanBeFoundAgain) {
  const Dataset data = stripes();
  Model model = Model::create("flatten dense", data);
  const TrainResult result = train(model, data, {.epochs = 1, .validation_split = 0.2, .seed = 9});
  model.save("m");
  const Evaluation again = Model::load("m").evaluate(data, {.split = Split::validation});
  EXPECT_EQ(again.images, 60);
  EXPECT_EQ(again.metrics.nll, result.epochs[0].validation.value().loss);
  EXPECT_EQ(model.evaluate(data, {.split = Split::train}).images, 241);

  write_stripes("other", "train", 30);
  EXPECT_THAT(
      error_of([&] { model.evaluate(Dataset::open("other"), {.split = Split::validation}); }),
      mentions("no validation split"));
}

TEST_F(Training, BatchNormSurvivesALastBatchOfOneImage) {
  const Dataset data = stripes();
  Model model = Model::create("flatten dense(8) batchnorm dense", data);
  EXPECT_EQ(train(model, data, {.batch_size = 20, .validation_split = 0}).test.value().accuracy, 1);
  EXPECT_THAT(failure_of([&] { train(model, data, {.batch_size = 1}); }),
              fails_for_option("batch_size"));
}

TEST_F(Training, RefusesOptionsThatMakeNoSense) {
  const Dataset data = stripes();
  Model model = Model::create("flatten dense", data);
  const auto refusal = [&](const TrainOptions& options) {
    return failure_of([&] { train(model, data, options); });
  };
  EXPECT_THAT(refusal({.batch_size = 0}), fails_for_option("batch_size"));
  EXPECT_THAT(refusal({.learning_rate = NAN}), fails_for_option("learning_rate"));
  EXPECT_THAT(refusal({.momentum = 0.9}), fails_for_option("momentum"));
  EXPECT_THAT(refusal({.validation_split = 1}), fails_for_option("validation_split"));
  EXPECT_THAT(refusal({.folds = 1}), fails_for_option("folds"));
  EXPECT_THAT(refusal({.checkpoint = {.resume = true}}), fails_for_option("checkpoint"));
  EXPECT_THAT(refusal({.device = {"tpu"}}), fails_for_option("device", "tpu"));
  EXPECT_THAT(failure_of([&] { train(model, Dataset::open("digits")); }),
              fails_with(ErrorKind::input, "1x28x28", "1x8x8"));
}

}  // namespace
}  // namespace convlet::test
