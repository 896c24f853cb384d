// What a run must not lose, hide or refuse.
#include "convlet/convlet.h"
#include "model/safetensors.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"
#include "tests/support/program.h"

namespace convlet::test {
namespace {

class Runs : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    write_stripes("d", "train", 60);
    write_stripes("d", "test", 12);
  }
  static double rate_from(const std::string& weights, TrainOptions options = {.epochs = 1}) {
    const Dataset data = Dataset::open("d");
    Model model = Model::create(text, data, {.weights = weights});
    double rate = 0;
    options.callbacks.on_start = [&](const TrainStart& start) { rate = start.plan.learning_rate; };
    train(model, data, options);
    return rate;
  }

  static constexpr const char* text = "conv(4,3) relu flatten dense";
};

TEST_F(Runs, OnlyWeightsThatHaveLearntGetTheLowerRate) {
  const Dataset data = Dataset::open("d");
  const Model fresh = Model::create(text, data);
  fresh.save("fresh");
  EXPECT_EQ(rate_from("fresh"), 0.005);

  // A Trainer leaves no record, as weights from elsewhere have none.
  Trainer trainer(fresh, {.learning_rate = 0.05});
  for (int step = 0; step < 5; ++step)
    trainer.step(data.images(Split::train, 0, 60), data.labels(Split::train));
  trainer.model().save("trained");
  EXPECT_EQ(rate_from("trained"), 0.005 / 25);

  rate_from("fresh",
            {.epochs = 2, .learning_rate = 0.005 / 25, .checkpoint = {"c"}, .should_stop = [] {
               return true;
             }});
  EXPECT_EQ(rate_from("fresh", {.epochs = 2, .checkpoint = {"c", true}}), 0.005 / 25);
}

TEST_F(Runs, HandOverTheModelBeforeATestThatCanBeStopped) {
  const Dataset data = Dataset::open("d");
  Model model = Model::create(text, data);
  bool trained = false;
  const TrainResult result = train(model, data,
                                   {.epochs = 2,
                                    .callbacks = {.on_trained =
                                                      [&] {
                                                        trained = true;
                                                        model.save("m");
                                                      }},
                                    .should_stop = [&] { return trained; }});
  EXPECT_TRUE(result.finished && result.interrupted && !result.test);
  EXPECT_EQ(Model::load("m").evaluate(data).metrics.nll, model.evaluate(data).metrics.nll);
}

TEST_F(Runs, WarnAtChanceAccuracy) {
  EXPECT_THAT(convlet_run("train d --model 'flatten dense' --epochs 1 --lr 0 --seed 1").err,
              mentions("no better than chance", "33.3%"));
  EXPECT_THAT(convlet_run("train d --model 'flatten dense' --lr 0.1").err,
              testing::Not(mentions("chance")));
}

TEST_F(Runs, NeverReplaceAFileOfTheirData) {
  ASSERT_EQ(convlet_run("train d --model 'flatten dense' --epochs 0 -o m").status, 0);
  const std::string table = "label,a,b,c,d\n0,0,9,0,9\n1,200,0,200,0\n";
  write("t/train.csv", table);
  for (const char* command :
       {"train t --model 'flatten dense' --log t/train.csv",
        "train t --model 'flatten dense' -o t/train.csv", "predict m t -o t/train.csv",
        "evaluate m t --report t/train.csv", "evaluate m d --ood t --report t/train.csv",
        "calibrate m t -o t/train.csv", "show m --activations t -o t/train.csv"}) {
    const Outcome outcome = convlet_run(command + std::string(" --overwrite"));
    EXPECT_NE(outcome.status, 0) << command;
    EXPECT_THAT(outcome.err, mentions("train.csv", "input")) << command;
    ASSERT_EQ(read("t/train.csv"), table) << command;
  }
}

TEST_F(Runs, SeeAChangedClassName) {
  Model::create("flatten dense", {1, 2, 2}, {"cat", "dog"}).save("m");
  std::string bytes = read("m");
  write("m", bytes.replace(bytes.find("cat"), 3, "car"));
  EXPECT_THAT(failure_of([] { Model::load("m"); }),
              fails_with(ErrorKind::input, "m is damaged", "metadata"));
}

TEST_F(Runs, DoNotCallImagesWithoutSplitsTrainingImages) {
  write_stripes("unseen", "train", 9);
  ASSERT_EQ(convlet_run("train d --model 'flatten dense' --epochs 0 -o m").status, 0);
  EXPECT_THAT(convlet_run("evaluate m unseen").out, testing::StartsWith("9 images "));
  EXPECT_THAT(convlet_run("evaluate m d").out, testing::StartsWith("12 test images "));
}

TEST_F(Runs, SplitABatchThatIsPastTheLimitOfElements) {
  const Model model =
      Model::create("conv(64,1) global_avgpool flatten dense", {1, 512, 512}, {"a", "b"});
  const Explanation plan =
      model.explain({.task = PlanPurpose::predict, .batch_size = 128, .device = {.name = "cpu"}});
  EXPECT_LT(plan.piece_size, 64);
  EXPECT_THAT(plan.device.memory, mentions("micro-batches", "past the limit of"));
}

TEST_F(Runs, EvaluateManyClassesWithoutAMatrixOfThem) {
  constexpr int classes = 20'000;
  const std::vector<std::uint8_t> pixels{0, 100, 200};
  const std::vector labels{0, 7, classes - 1};
  const Dataset data =
      Dataset::from_memory({.train = {{pixels.data(), PixelType::uint8, 3, {1, 1, 1}}, labels}});
  const Evaluation result = Model::create("flatten dense", data)
                                .evaluate(data, {}, {.report = true, .confusion_matrix = false});
  EXPECT_TRUE(result.metrics.confusion.empty());
  ASSERT_EQ(result.metrics.confusion_cells.size(), 3);
  EXPECT_EQ(result.metrics.confusion_cells[2].label, classes - 1);
  EXPECT_EQ(result.metrics.classes[7].images, 1);
}

}  // namespace
}  // namespace convlet::test
