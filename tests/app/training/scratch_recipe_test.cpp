// What `train` chooses for images that get no pretrained backbone.
#include <fmt/core.h>

#include <cmath>
#include <regex>

#include "app/api/access.h"
#include "app/training/augmentation_trial.h"
#include "convlet/convlet.h"
#include "runtime/graph/random.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"
#include "tests/support/program.h"

namespace convlet::test {
namespace {

/// The brightness of a pixel, from −1 to 1, in an image of a class with a random phase.
using Pattern = double (*)(int label, int y, int x, double phase);

double slanted(int label, int y, int x, double phase) {
  return std::sin(phase + y + (label == 0 ? x : -x));
}
double upright(int label, int y, int x, double phase) {
  return std::sin(phase + (label == 0 ? x : y));
}
double pitched(int label, int y, int /*x*/, double /*phase*/) { return y == 3 + label ? 1 : 0; }

/// Two classes of noisy images, with a fraction of wrong labels.
void write_images(const std::string& split, ImageShape shape, int count, Pattern pattern,
                  int seed = 0, double wrong = 0) {
  RandomStream random(seed, RandomStream::Purpose::weights, split == "train" ? 0 : 1);
  std::string pixels, labels;
  for (int i = 0; i < count; ++i) {
    const double phase = 7 * random.uniform();
    for (int y = 0; y < shape.height; ++y)
      for (int x = 0; x < shape.width; ++x)
        pixels += static_cast<char>(
            static_cast<int>(90 + 60 * pattern(i % 2, y, x, phase) + 80 * random.uniform()));
    labels += static_cast<char>(random.uniform() < wrong ? 1 - i % 2 : i % 2);
  }
  const auto size = [](int n) { return static_cast<std::uint32_t>(n); };
  write("d/" + split + "-images-idx3-ubyte",
        idx({size(count), size(shape.height), size(shape.width)}, pixels));
  write("d/" + split + "-labels-idx1-ubyte", idx({size(count)}, labels));
}

class ScratchRecipe : public InFolder {
 protected:
  static Augmentation kept_of(Augmentation candidates, Pattern pattern, int seed) {
    write_images("train", {1, 8, 8}, 200, pattern, seed);
    const convlet::Setup setup = set_up("d");
    const ModelState& model = state_of(setup.model);
    const TrainOptions options{.epochs = 10, .seed = static_cast<std::uint64_t>(seed)};
    return augmentation_that_keeps_labels(model, partition_for(model, setup.data.impl(), options),
                                          candidates, options);
  }

  /// Under the sanitizers a trial takes seconds.
#ifdef __SANITIZE_ADDRESS__
  static constexpr int seeds = 1;
#else
  static constexpr int seeds = 8;
#endif
};

TEST_F(ScratchRecipe, TheTrialLeavesOutWhatChangesTheClass) {
  constexpr Augmentation both{.shift = 1, .flip = true};
  for (int seed = 0; seed < seeds; ++seed) {
    EXPECT_EQ(kept_of(both, upright, seed).to_string(), "shift=1,flip") << seed;
    EXPECT_EQ(kept_of(both, slanted, seed).to_string(), "shift=1") << seed;
    EXPECT_EQ(kept_of(both, pitched, seed).to_string(), "flip") << seed;
  }
}

TEST_F(ScratchRecipe, TooFewImagesForATrialAreNotFlipped) {
  write_images("train", {1, 8, 8}, 20, upright);
  convlet::Setup setup = set_up("d", {.training = {.epochs = 3}});
  EXPECT_FALSE(train(setup.model, setup.data, setup.training).plan.augmentation.flip);
}

TEST_F(ScratchRecipe, ThereIsANetworkForEveryShape) {
  for (const int height : {8, 9, 27, 28, 47, 105, 256})
    for (const int width : {8, 29, 700})
      for (const bool is_plain : {false, true}) {
        const ImageShape shape{1, height, width};
        std::vector<std::uint8_t> pixels(std::size_t{2} * height * width);
        for (std::size_t i = 0; i < pixels.size() && !is_plain; ++i) pixels[i] = i % 251;
        const std::vector labels{0, 1};
        const MemoryData data{.train = {{pixels.data(), PixelType::uint8, 2, shape}, labels}};
        std::size_t parameters = 0;
        for (const Recipe recipe : {Recipe::fast, Recipe::balanced, Recipe::best}) {
          const Model model =
              set_up(data,
                     {.offline = true, .reading = {.shape = shape}, .training = {.recipe = recipe}})
                  .model;
          EXPECT_THAT(model.text(), mentions("batchnorm", "dropout"));
          EXPECT_GT(model.parameter_count(), std::exchange(parameters, model.parameter_count()))
              << shape.to_string();
        }
      }
}

TEST_F(ScratchRecipe, ItsFlagsGiveTheSameModel) {
  write_images("train", {1, 8, 8}, 30, upright);
  const Outcome chosen = convlet_run("train d --epochs 3 -o chosen");
  std::smatch flags;
  ASSERT_TRUE(std::regex_search(chosen.err, flags, std::regex("the recipe is ([^\r\n]*)")))
      << chosen.err;
  EXPECT_THAT(flags.str(1), mentions("--optimizer muon", "--fit-temperature"));
  ASSERT_EQ(convlet_run("train d -o named " + flags.str(1)).status, 0);
  EXPECT_TRUE(read("named") == read("chosen"));
}

TEST_F(ScratchRecipe, KeepsWhatIsGivenAndLeavesANamedModelAlone) {
  write_images("train", {1, 8, 8}, 30, upright);
  const auto plan_of = [](const SetupOptions& options) {
    convlet::Setup setup = set_up("d", options);
    return train(setup.model, setup.data, setup.training).plan;
  };
  const TrainPlan given =
      plan_of({.training = {.epochs = 1, .optimizer = Optimizer::adamw, .validation_split = 0}});
  EXPECT_EQ(given.optimizer, Optimizer::adamw);
  EXPECT_EQ(given.learning_rate, 0.005);
  EXPECT_EQ(given.label_smoothing, 0) << "as no temperature can be fitted";

  std::string warning;
  const TrainPlan named = plan_of(
      {.model = "flatten dense",
       .training = {
           .recipe = Recipe::best,
           .callbacks = {.on_warning = [&](const std::string& line) { warning += line; }}}});
  EXPECT_EQ(named.epochs, 30);
  EXPECT_EQ(named.optimizer, Optimizer::adamw);
  EXPECT_FALSE(named.augments() || named.fit_temperature);
  EXPECT_THAT(warning, mentions("recipe changes nothing"));
}

TEST_F(ScratchRecipe, AResumedRunKeepsItsNetworkAndPlan) {
  write_images("train", {1, 12, 12}, 30, upright);
  const auto run = [](SetupOptions options, int steps) {
    options.training.checkpoint.path = "c";
    options.training.should_stop = [&] { return --steps == 0; };
    convlet::Setup setup = set_up("d", options);
    train(setup.model, setup.data, setup.training);
    setup.model.save("m");
    return read("m");
  };
  // An earlier release chose small-cnn.
  for (const char* model : {"", "small-cnn"}) {
    const SetupOptions options{.model = model, .training = {.epochs = 3}};
    const std::string unbroken = run(options, -1);
    EXPECT_FALSE(run(options, 2) == unbroken);
    EXPECT_TRUE(run({.training = {.checkpoint = {.resume = true}}}, -1) == unbroken) << model;
  }
}

// With 10% of the labels wrong and smoothing of 0.4, confidence would be near 74% and accuracy 90%.
TEST_F(ScratchRecipe, TheFittedTemperatureUndoesLabelSmoothing) {
  double mean_error = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    write_images("train", {1, 8, 8}, 2000, pitched, seed, 0.1);
    write_images("t10k", {1, 8, 8}, 4000, pitched, seed, 0.1);
    const Dataset data = Dataset::open("d");
    const auto error_with = [&](bool fit) {
      Model model = Model::create("conv(4,3) relu flatten dense", data);
      train(model, data,
            {.epochs = 8,
             .batch_size = 32,
             .validation_split = 0.3,
             .label_smoothing = 0.4,
             .fit_temperature = fit});
      return model.evaluate(data).metrics.ece;
    };
    EXPECT_GT(error_with(false), 0.1);
    mean_error += error_with(true) / seeds;
  }
  EXPECT_LT(mean_error, seeds > 1 ? 0.03 : 0.06);
}

TEST_F(ScratchRecipe, FoldsFitTheTemperatureOfEveryMember) {
  write_images("train", {1, 8, 8}, 200, pitched);
  const Dataset data = Dataset::open("d");
  const auto biases_with = [&](bool fit) {
    Model model = Model::create("flatten dense", data);
    train(model, data,
          {.epochs = 8,
           .batch_size = 16,
           .label_smoothing = 0.4,
           .fit_temperature = fit,
           .folds = 2,
           .members = 2});
    const ModelState& state = state_of(model);
    return std::pair(state.values.parameters.back(), state.members.at(0).values.parameters.back());
  };
  const auto plain = biases_with(false), fitted = biases_with(true);
  EXPECT_LT(plain.first / fitted.first, 0.6);
  EXPECT_NEAR(plain.first / fitted.first, plain.second / fitted.second, 1e-5);
}

TEST_F(ScratchRecipe, AFewStepsGiveAModelThatPredictsWhatItLearnt) {
  for (int seed = 0; seed < seeds; ++seed) {
    write_images("train", {1, 8, 8}, 70, upright, seed);
    write_images("t10k", {1, 8, 8}, 40, upright, seed);
    convlet::Setup setup = set_up("d", {.training = {.epochs = 2}});
    EXPECT_GT(train(setup.model, setup.data, setup.training).test.value().accuracy, 0.9) << seed;
  }
}

TEST_F(ScratchRecipe, PreciseBatchNormGivesTheStatisticsOfTheFinalWeights) {
  write_images("train", {1, 8, 8}, 16, upright);
  const Dataset data = Dataset::open("d");
  const auto statistics_with = [&](const char* momentum, bool precise) {
    Model model = Model::create(
        fmt::format("conv(3,3) batchnorm(momentum={}) flatten dense", momentum), data);
    train(model, data,
          {.epochs = 2, .learning_rate = 0, .validation_split = 0, .precise_batchnorm = precise});
    return state_of(model).values.statistics;
  };
  EXPECT_THAT(statistics_with("0.1", true),
              testing::Pointwise(testing::FloatNear(1e-6F), statistics_with("1", false)));
}

TEST_F(ScratchRecipe, ATemperatureNeedsValidationSamplesAndADenseLayer) {
  write_images("train", {1, 8, 8}, 30, upright);
  const Dataset data = Dataset::open("d");
  const auto failure_with = [&](const char* text, double held_out) {
    Model model = Model::create(text, data);
    return failure_of(
        [&] { train(model, data, {.validation_split = held_out, .fit_temperature = true}); });
  };
  EXPECT_THAT(failure_with("flatten dense", 0), fails_for_option("fit_temperature", "validation"));
  EXPECT_THAT(failure_with("flatten dense tanh", 0.1),
              fails_for_option("fit_temperature", "dense"));
}

}  // namespace
}  // namespace convlet::test
