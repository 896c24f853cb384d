// Regression and multi-label models, from training to the report.
#include "app/api/access.h"
#include "app/model_file/model_file.h"
#include "app/tasks/regression/noise.h"
#include "convlet/convlet.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"
#include "tests/support/numbers.h"

namespace convlet::test {
namespace {

using testing::ElementsAre;

class Objectives : public InFolder {
 protected:
  static Dataset table(const std::vector<std::string>& target, int first, int last,
                       int rows = 600) {
    write("t.csv", only_columns(numbers_csv(rows), first, last));
    write("unseen.csv", only_columns(numbers_csv(1000, 1), first, last));
    return Dataset::open("t.csv", {.target = target});
  }
  static Model trained(const Dataset& data, const TrainOptions& options = recipe(40)) {
    Model model = Model::create("flatten dense(24) tanh dropout(0.02) dense", data);
    train(model, data, options);
    return model;
  }
  static TrainOptions recipe(int epochs) {
    return {.epochs = epochs, .batch_size = 32, .learning_rate = 0.02, .validation_split = 0.3};
  }
  static Dataset unseen(const Model& model) {
    return Dataset::open("unseen.csv", model.data_options());
  }
};

TEST_F(Objectives, RegressionLearnsTheMeanAndWhereItIsNoisy) {
  const Model model = trained(table({"y"}, 4, 4));
  const Dataset data = unseen(model);
  const Evaluation found = model.evaluate(data);
  EXPECT_LT(found.metrics.regression->rmse, 8.5);  // the noise alone makes 7.2
  EXPECT_NEAR(found.metrics.regression->coverage, 0.9, 0.05);

  const Tensor inputs = data.images(Split::train, 0, 1000);
  std::array<double, 2> noise{};
  for (std::size_t i = 0; const Prediction& one : model.predict(data).predictions)
    noise.at(inputs.values()[4 * i++ + 1] < 0 ? 0 : 1) += one.estimates[0].aleatoric_std / 500;
  EXPECT_LT(noise[0], 0.6 * noise[1]);
}

TEST_F(Objectives, IntervalsHoldTheLevelThatWasAskedFor) {
  const Dataset data = table({"y", "z"}, 4, 5, 2000);
  Model model = trained(data, recipe(5));
  for (const double level : {0.5, 0.95}) {
    model.calibrate(data, {.mc_samples = 10}, {.coverage = level});
    const Model saved = Model::from_bytes(model.to_bytes());
    const Evaluation found = saved.evaluate(unseen(saved), {.mc_samples = 10});
    for (const TargetMetrics& target : found.metrics.regression->targets)
      EXPECT_NEAR(target.coverage, level, level == 0.5 ? 0.07 : 0.03);
  }
}

TEST_F(Objectives, IntervalsHoldWithoutCalibratingInEveryWayToPredict) {
  const Dataset data =
      table({"z"}, 5, 5, 1000);  // it has no noise, so dropout's spread is too wide
  Model model = Model::create("", data);
  TrainOptions options = recipe(10);
  options.members = 2;
  train(model, data, options);
  model = Model::from_bytes(model.to_bytes());
  for (const int passes : {0, 30})
    EXPECT_NEAR(model.evaluate(unseen(model), {.mc_samples = passes}).metrics.regression->coverage,
                0.9, 0.06);
}

TEST_F(Objectives, FewRowsGetTheirNoiseFromFolds) {
  const Dataset data = table({"y"}, 4, 4, 40);
  const auto coverage = [&](double held_out) {
    Model model = Model::create("flatten dense(32) relu dense", data);
    train(model, data, {.epochs = 300, .learning_rate = 0.02, .validation_split = held_out});
    return model.evaluate(unseen(model)).metrics.regression->coverage;
  };
  EXPECT_GT(coverage(0.1), 0.7);  // a fit to 40 rows can be off by twenty points
  EXPECT_LT(coverage(0), 0.5);    // no folds, so the noise stays as it was learnt
}

TEST_F(Objectives, MembersWithBasesOfTheirOwnShareNoFeatures) {
  write_stripes("d", "train", 60);
  const Dataset data = Dataset::open("d");
  Model model = Model::create("conv(4,3) relu flatten dense", data);
  train(model, data, {.epochs = 1, .members = 2});
  model.freeze({"backbone"});
  int computed = 0;
  train(model, data, {.epochs = 1, .callbacks = {.on_progress = [&](const LoadProgress& at) {
                                     computed += at.done == 0 ? 1 : 0;
                                   }}});
  EXPECT_EQ(computed, 2);
}

Prediction estimate_of(double noise) {
  Prediction one;
  one.estimates = {{0, noise, 0, noise}};
  return one;
}

TEST(Calibration, AWidthIsTheErrorOfTheConformalRank) {
  const std::vector predictions(9, estimate_of(2));
  const std::vector<float> truth{2, -4, 6, -8, 10, -12, 14, -16, 18};
  EXPECT_NEAR(fit_widths(predictions, truth, 0.8)[0], 8, 1e-6);
  EXPECT_NEAR(fit_widths(predictions, truth, 0.85)[0], 8.5, 1e-6);
  EXPECT_NEAR(fit_widths(predictions, truth, 0.99)[0], 9, 1e-6);
}

TEST(Calibration, ANoiseThatTellsNothingBecomesTheSameForAll) {
  std::vector<Prediction> predictions;
  predictions.reserve(100);
  for (int i = 0; i < 100; ++i) predictions.push_back(estimate_of(0.01 * (i + 1)));
  const NoiseFit fit = fit_noise(predictions, std::vector<float>(100, 3))[0];
  EXPECT_NEAR(fit(0.01), 3, 0.1);
  EXPECT_NEAR(fit(1), 3, 0.1);
}

TEST_F(Objectives, TagsAreLearntAndGetThresholds) {
  const Dataset data = table({"tags"}, 6, 6);
  EXPECT_THAT(data.classes(), ElementsAre("right", "up"));
  Model model = trained(data, recipe(10));
  const CalibrateResult fitted = model.calibrate(data);
  EXPECT_GE(fitted.after.multi_label->f1_macro, fitted.before.multi_label->f1_macro);
  EXPECT_GT(model.evaluate(unseen(model)).metrics.multi_label->mean_average_precision, 0.99);

  state_of(model).fitted.calibration->thresholds = {0, 1};
  for (const Prediction& one : Model::from_bytes(model.to_bytes()).predict(data).predictions)
    ASSERT_THAT(one.labels, ElementsAre(0));
}

TEST_F(Objectives, GradientsMatchFiniteDifferences) {
  for (const ObjectiveKind objective : {ObjectiveKind::multi_label, ObjectiveKind::regression})
    for (const GradientCheck& check : Model::create("conv(3,2) tanh flatten dense", {2, 3, 5},
                                                    {"a", "b", "c"}, {.objective = objective})
                                          .check_gradients())
      EXPECT_TRUE(check.ok) << check.tensor;
}

TEST_F(Objectives, AStoppedEnsembleResumesToTheSameBytes) {
  const Dataset data = table({"y"}, 4, 4, 100);
  TrainOptions options = recipe(3);
  options.members = 3;
  const Model whole = trained(data, options);
  EXPECT_EQ(Model::from_bytes(whole.to_bytes()).members(), 3);

  options.checkpoint.path = "run";
  int steps = 0;
  options.callbacks.on_step = [&](const TrainProgress&) { ++steps; };
  options.should_stop = [&] { return steps == 13; };  // within the second member
  EXPECT_EQ(trained(data, options).members(), 1);
  options.should_stop = {};
  options.checkpoint.resume = true;
  EXPECT_EQ(trained(data, options).to_bytes(), whole.to_bytes());
  EXPECT_EQ(steps, 27);
}

TEST_F(Objectives, AnEnsembleIsSetBesideItsFirstMember) {
  for (const auto& [target, column] : {std::pair{"y", 4}, {"tags", 6}, {"kind", 7}}) {
    const Dataset data = table({target}, column, column, 100);
    const Model alone = trained(data, recipe(2));
    TrainOptions options = recipe(2);
    options.members = 2;
    const Model both = trained(data, options);
    const Evaluation found = both.evaluate(data, {.split = Split::validation}, {.report = true});
    ASSERT_EQ(found.methods.size(), 3);
    EXPECT_EQ(found.methods[0].metrics.headline[0].value,
              alone.evaluate(data, {.split = Split::validation}).metrics.headline[0].value);
    EXPECT_EQ(found.methods[2].metrics.nll, found.metrics.nll);
    EXPECT_THAT(found.report, mentions("<th>single pass", "<th>MC dropout", "<th>ensemble"));
    EXPECT_GT(both.predict(data).predictions[0].mutual_information, 0);
  }
}

TEST_F(Objectives, MembersShareAFrozenBaseAndItsFeatures) {
  write_stripes("d", "train", 60);
  const Dataset data = Dataset::open("d", {.objective = ObjectiveKind::regression});
  Model model = Model::create("conv(4,3) relu flatten dropout(0.1) dense", data);
  model.freeze({"backbone"});
  int computed = 0;
  train(model, data,
        {.epochs = 2, .members = 3, .callbacks = {.on_progress = [&](const LoadProgress& at) {
                                      computed += at.done == 0 ? 1 : 0;
                                    }}});
  EXPECT_EQ(computed, 1);
  model.save("m");
  EXPECT_EQ(ModelFile("m").shape_of("member/3/4.weight").size(), 2);
  EXPECT_TRUE(ModelFile("m").shape_of("member/3/0.weight").empty());
  EXPECT_EQ(Model::load("m").predict(data).predictions[0].estimates[0].mean,
            model.predict(data).predictions[0].estimates[0].mean);
}

TEST_F(Objectives, FoldsGiveEachObjectivesFiguresAndTheNoise) {
  const Dataset data = table({"y"}, 4, 4, 200);
  Model model = Model::create("", data);
  const TrainResult result = train(model, data, {.epochs = 30, .batch_size = 32, .folds = 3});
  EXPECT_EQ(result.folds->metrics[0].first.key, "rmse");
  EXPECT_EQ(result.folds->metrics[0].second.values.size(), 3);
  EXPECT_EQ(Noise::in(state_of(model).fitted).fits.size(), 1);
  EXPECT_TRUE(model.calibrate(data).out_of_fold);
}

TEST_F(Objectives, AnAuditFindsAWrongNumberAndACopiedRow) {
  const std::string rows = only_columns(numbers_csv(300), 4, 4);
  write("t.csv", rows + "300,0.9,-0.5,red,900\n301,0.1,0.1,blue,1010\n302,0.1,0.1,blue,1011\n");
  TrainOptions training = recipe(20);
  training.batch_size = 32;
  const Audit found = audit(set_up(
      "t.csv", {.model = "flatten dense", .reading = {.target = {"y"}}, .training = training}));
  EXPECT_EQ(found.suspects[0].index, 300);
  EXPECT_EQ(found.suspects[0].answer, "900");
  EXPECT_NEAR(found.suspects[0].likely_targets[0], 1140, 15);
  EXPECT_LE(found.doubted, 3);
  ASSERT_EQ(found.duplicates.size(), 1);
  EXPECT_EQ(found.duplicates[0][1].index, 302);
}

TEST_F(Objectives, AnAuditMatchesTheClassesOfStartingWeightsByName) {
  const Dataset data = table({"kind"}, 7, 7, 200);
  ASSERT_THAT(data.classes(), ElementsAre("east", "west"));
  Model::create("flatten dense", data.shape(), {"west", "east"}).save("reversed");
  const convlet::Setup setup{.data = data,
                             .model = Model::create("", data, {.weights = "reversed"}),
                             .training = recipe(20)};
  ASSERT_THAT(setup.model.classes(), ElementsAre("west", "east"));
  const Audit found = audit(setup);
  EXPECT_LT(found.doubted, 20);
  EXPECT_NE(found.suspects[0].answer, found.suspects[0].likely_answer);
}

TEST_F(Objectives, NoisyRowsGetMoreWeightDecayThanCleanOnes) {
  const auto note_for = [](bool has_signal) {
    RandomStream random(0, RandomStream::Purpose::weights, 0);
    std::vector<float> x(480), y(60);
    for (float& value : x) value = static_cast<float>(random.uniform());
    for (std::size_t i = 0; i < y.size(); ++i)
      y[i] = has_signal ? x[8 * i] : static_cast<float>(random.uniform());
    const Dataset data =
        Dataset::from_memory({.train = {{x.data(), PixelType::float32, 60, {8, 1, 1}}, {}, y}});
    Model model = Model::create("flatten dense(16) dense", data);
    std::string note;
    train(model, data,
          {.callbacks = {.on_note = [&](const std::string& text) { note = text; }},
           .should_stop = [&] { return !note.empty(); }});
    return note;
  };
  EXPECT_THAT(note_for(true), mentions("weight_decay=0.01 "));
  EXPECT_THAT(note_for(false), matches("weight_decay=(7|12|20) "));
}

TEST_F(Objectives, WeightsMoveFromOneObjectiveToAnother) {
  write_stripes("d", "train", 30, {0, 1});
  Model::create("conv(2,3) flatten dense", Dataset::open("d")).save("classes");
  const Dataset numbers = Dataset::open("d", {.objective = ObjectiveKind::regression});
  std::string warning;
  const Model model = Model::create(
      "", numbers, {.seed = 1, .weights = "classes", .on_warning = [&](const std::string& text) {
                      warning = text;
                    }});
  EXPECT_THAT(warning, mentions("trained for classification", "new last layer"));
  const auto before = Model::load("classes").weights(), after = model.weights();
  EXPECT_EQ(after.at("0.weight").values()[0], before.at("0.weight").values()[0]);
  EXPECT_NE(after.at("2.weight").values()[0], before.at("2.weight").values()[0]);
  EXPECT_THAT(failure_of([&] { model.evaluate(Dataset::open("d")); }),
              fails_with(ErrorKind::input, "objective=regression"));
}

TEST_F(Objectives, OptionsForClassesOrImagesAreRefused) {
  const Dataset data = table({"y"}, 4, 4, 30);
  EXPECT_THAT(failure_of([&] { trained(data, {.epochs = 1, .label_smoothing = 0.1}); }),
              fails_for_option("label_smoothing"));
  EXPECT_THAT(
      failure_of([&] { trained(data, {.epochs = 1, .augmentation = Augmentation{.flip = true}}); }),
      fails_for_option("augmentation", "t.csv"));
  EXPECT_THAT(failure_of([&] { trained(data, {.epochs = 1, .members = 0}); }),
              fails_for_option("members"));
}

TEST_F(Objectives, ATrainerStepsOnTargets) {
  const Dataset data = table({"y"}, 4, 4, 64);
  Trainer trainer(Model::create("flatten dense", data), {.learning_rate = 0.05});
  const Tensor rows = data.images(Split::train, 0, 64), targets = data.targets(Split::train);
  Metrics last;
  for (int step = 0; step < 100; ++step) last = trainer.step(rows, targets.values());
  EXPECT_GT(last.r2, 0.95);
  EXPECT_TRUE(std::isnan(last.accuracy));
  EXPECT_THAT(failure_of([&] { trainer.step(rows, std::vector<int>(64)); }),
              fails_with(ErrorKind::input, "regression"));
}

}  // namespace
}  // namespace convlet::test
