// What is fitted after training holds for new data, and only for the weights and passes it was for.
#include "app/api/access.h"
#include "convlet/convlet.h"
#include "tests/support/program.h"
#include "tests/support/simulated.h"

namespace convlet::test {
namespace {

class Fitting : public InFolder {
 protected:
  static Dataset house_table(std::span<const std::string> rows) {
    write_table("t.csv", rows);
    return Dataset::open("t.csv", {.target = {"price"}});
  }
  /// Two classes that overlap, of which `share` is the second.
  static Dataset overlapping(int count, std::uint64_t seed, double share = 0.5) {
    RandomStream random(seed, RandomStream::Purpose::weights, 0);
    std::vector<float> rows;
    std::vector<int> labels;
    for (int i = 0; i < count; ++i) {
      labels.push_back(random.uniform() < share ? 1 : 0);
      for (int c = 0; c < 4; ++c)
        rows.push_back(static_cast<float>(random.uniform() + (c == 0 ? 0.4 * labels[i] : 0)));
    }
    const ImageView view{rows.data(), PixelType::float32, labels.size(), {4, 1, 1}};
    return Dataset::from_memory({.train = {view, labels}});
  }
  static Model trained_on(const Dataset& data, TrainOptions options) {
    Model model =
        Model::create("flatten dense(32) relu dropout(0.1) dense", data, {.seed = options.seed});
    options.weight_decay = 0;
    options.device.threads = 1;
    train(model, data, options);
    return model;
  }
};

TEST_F(Fitting, IntervalsCoverNewRowsThoughEachTrainingRowIsThereThreeTimes) {
  const Dataset fresh = house_table(houses(300, 99));
  double coverage = 0;
  constexpr int seeds = 10;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    std::vector<std::string> rows;
    for (const std::string& row : houses(50, seed)) rows.insert(rows.end(), 3, row);
    const Model model =
        trained_on(house_table(rows),
                   {.epochs = 100, .learning_rate = 0.05, .validation_split = 0.4, .seed = seed});
    coverage += model.evaluate(fresh).metrics.regression.value().coverage / seeds;
  }
  EXPECT_NEAR(coverage, 0.9, 0.06);
}

TEST_F(Fitting, SetsFromTheFoldsCoverNewSamplesAndAreNeverEmpty) {
  const Dataset fresh = overlapping(300, 99);
  double coverage = 0;
  constexpr int seeds = 10;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const Dataset data = overlapping(120, seed);
    Model model = trained_on(data, {.epochs = 60, .learning_rate = 0.1, .seed = seed, .folds = 3});
    model = Model::from_bytes(model.to_bytes());
    const CalibrateResult fitted = model.calibrate(data);
    EXPECT_TRUE(fitted.out_of_fold);
    EXPECT_EQ(fitted.temperature_images + fitted.threshold_images, 120);
    coverage += model.evaluate(fresh).metrics.sets.value().coverage / seeds;

    model.calibrate(data, {}, {.coverage = 0.1});
    for (const Prediction& one : model.predict(fresh).predictions)
      ASSERT_THAT(one.prediction_set, testing::ElementsAre(one.class_index));
  }
  // The model has more training samples than its folds had, so it may cover more.
  EXPECT_THAT(coverage, testing::AllOf(testing::Gt(0.88), testing::Lt(0.97)));
}

TEST_F(Fitting, FoldsGiveTheSummaryWhereNothingIsHeldOut) {
  const Dataset data = overlapping(90, 0);
  Model model = Model::create("flatten dense", data);
  const TrainResult result = train(model, data, {.epochs = 3, .weight_decay = 0, .folds = 2});
  EXPECT_TRUE(result.summary.value().out_of_fold);
  EXPECT_EQ(result.summary->images, 90);
  EXPECT_NEAR(result.summary->accuracy, result.folds.value().metrics[0].second.mean, 1e-9);
}

TEST_F(Fitting, OnlyWeightsThatWereTrainedHereGetMcDropoutByDefault) {
  write_noise_images("d", 0, 20);
  const Dataset data = Dataset::open("d");
  Model model = Model::create("dropout(0.3) maxpool(2) flatten dense", data);
  EXPECT_EQ(model.predict(data).sampling.mc_samples, 0);
  train(model, data, {.epochs = 1});
  EXPECT_EQ(model.predict(data).sampling.mc_samples, 50);
}

TEST_F(Fitting, ATemperatureThatDoesNotHelpIsNotSaved) {
  Model model = trained_on(overlapping(1000, 0), {.epochs = 30, .learning_rate = 0.02});
  int kept_at_one = 0;
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    const CalibrateResult fitted = model.calibrate(overlapping(40, seed));
    EXPECT_LE(fitted.after.nll, fitted.before.nll + 1e-6);
    kept_at_one += fitted.calibration.temperature == 1 ? 1 : 0;
  }
  EXPECT_GE(kept_at_one, 10);

  for (float& weight : state_of(model).values.parameters) weight *= 2;  // four times the logits
  EXPECT_NEAR(model.calibrate(overlapping(1000, 21)).calibration.temperature, 4, 1.5);
}

TEST_F(Fitting, ACalibrationIsForItsOwnPassesWhichBecomeTheDefault) {
  const Dataset fresh = house_table(houses(50, 1));
  Model model = trained_on(house_table(houses(200)), {.epochs = 5});
  const auto widths = [&](std::optional<int> passes) {
    const Estimate one = model.predict(fresh, {.mc_samples = passes}).predictions[0].estimates[0];
    return (one.upper - one.mean) / one.standard_deviation;
  };
  const double single = widths({}), of_eight = widths(8);
  const double fitted =
      model.calibrate(fresh, {.mc_samples = 20}, {.coverage = 0.5}).calibration.widths[0];
  EXPECT_EQ(model.predict(fresh).sampling.mc_samples, 20);
  EXPECT_NEAR(widths({}), fitted, 1e-4);
  EXPECT_NEAR(widths(0), single, 1e-4);
  EXPECT_NEAR(widths(8), of_eight, 1e-4);
  EXPECT_EQ(model.evaluate(fresh).metrics.target_coverage, 0.5);
  EXPECT_EQ(model.evaluate(fresh, {.mc_samples = 0}).metrics.target_coverage, 0.9);
}

TEST_F(Fitting, TrainPrintsNoCoverageOfTheRowsThatFittedIt) {
  write_table("t.csv", houses(300));
  const std::string command = "train t.csv --target price --epochs 3 -o m";
  EXPECT_THAT(convlet_run(command).out,
              testing::AllOf(mentions("RMSE"), testing::Not(mentions("coverage"))));
  const nlohmann::json validation = convlet_run(command + " --json").json()["validation"];
  EXPECT_TRUE(validation.contains("rmse"));
  EXPECT_FALSE(validation.contains("coverage"));
  write_table("new.csv", houses(100, 1));
  convlet_run("calibrate m t.csv --coverage 0.8");
  EXPECT_THAT(convlet_run("evaluate m new.csv").out, mentions("for 80% coverage"));
}

TEST_F(Fitting, AnyChangeOfWeightsClearsIt) {
  const Dataset data = overlapping(300, 0);
  Model model = trained_on(data, {.epochs = 2, .folds = 2, .summarize_features = true});
  model.calibrate(data);
  const auto is_fitted = [](const Model& one) {
    const Fitted& fitted = state_of(one).fitted;
    return std::array{fitted.calibration.has_value(), fitted.feature_summary.has_value(),
                      !fitted.out_of_fold.samples.empty()};
  };
  ASSERT_THAT(is_fitted(model), testing::Each(true));
  Trainer trainer(model);
  trainer.step(data.images(Split::train, 0, 2), std::array{0, 1});
  EXPECT_THAT(is_fitted(trainer.model()), testing::Each(false));
  train(model, data, {.epochs = 1, .keep_last = true, .summarize_features = false});
  EXPECT_THAT(is_fitted(model), testing::Each(false));
}

TEST_F(Fitting, BalancedTrainingIsJudgedByItsOwnLoss) {
  const Dataset data = overlapping(1500, 0, 0.1), fresh = overlapping(1000, 1, 0.1);
  Model model = trained_on(data, {.epochs = 15, .learning_rate = 0.02});
  const Assessment before = model.evaluate(fresh).metrics;
  const TrainResult result = train(
      model, data, {.epochs = 10, .learning_rate = 0.02, .class_weights = ClassWeights::balanced});
  const Assessment after = model.evaluate(fresh).metrics;
  EXPECT_GT(result.kept_epoch, 0);
  EXPECT_LT(after.accuracy, before.accuracy);
  EXPECT_GT(after.classes[1].recall, before.classes[1].recall + 0.1);
}

TEST_F(Fitting, ARegressionThatIsNoBetterThanTheMeanSaysSoOnEveryPath) {
  write_table("t.csv", houses(300));
  write_table("new.csv", houses(1000, 1));
  // The column f does not depend on the others.
  const std::string train = "train t.csv --target f --model 'flatten dense' --lr 0.02 --epochs 30 ";
  for (const std::string& command :
       {train + "--folds 3 -o a", train + "--members 2 -o b", train + "-o m",
        std::string("calibrate m new.csv"), std::string("evaluate m new.csv --report r.html")})
    EXPECT_THAT(convlet_run(command).err, mentions("no better than the mean of 'f'")) << command;
  EXPECT_THAT(read("r.html"), mentions("no better than the mean"));
  EXPECT_THAT(
      convlet_run("train t.csv --target price --model 'flatten dense' --lr 0.05 --epochs 60 -o m")
          .err,
      testing::Not(mentions("no better")));
}

TEST_F(Fitting, TheSuggestedRunKeepsEverySetting) {
  write_noise_images("d", 0, 40);
  const std::string settings =
      " --model 'flatten dense' --optimizer sgd --lr 0.3 --momentum 0.5 --class-weights balanced "
      "--epochs 1 --group-pattern '([0-9]+)' --no-shuffle --memory-limit 256MiB";
  std::string next = convlet_run("train d" + settings + " -o m --json").json()["summary"]["next"];
  std::ranges::replace(next, '"', '\'');  // as Windows quotes
  EXPECT_EQ(next, "convlet train d" + settings + " -o m.next.safetensors --folds 5");
}

}  // namespace
}  // namespace convlet::test
