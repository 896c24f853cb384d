// A run is never lost: checkpoints, signals, kills and full disks.
#include <algorithm>

#include "convlet/convlet.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"
#include "tests/support/program.h"

namespace convlet::test {
namespace {

class Resuming : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    write_stripes("d", "train", 101);
  }

  /// The model's file, or nothing if the run was stopped after so many steps.
  static std::string run(TrainOptions options, int steps = -1, const DatasetOptions& reading = {}) {
    const Dataset data = Dataset::open("d", reading);
    Model model = Model::create("conv(5,3) batchnorm relu flatten dropout(0.3) dense", data);
    options.checkpoint.path = "c";
    options.should_stop = [&] { return --steps == 0; };
    if (train(model, data, options).interrupted) return {};
    model.save("m");
    return read("m");
  }

  static constexpr const char* long_run =
      "train d --model 'conv(5,3) flatten dropout(0.3) dense' --batch-size 2 --epochs 60 -q ";

  /// Signals a run as soon as its checkpoint has been written or replaced.
  static Outcome signalled(const std::string& signal, const std::string& flags) {
    return convlet_run(
        long_run + flags +
            " & until [ m.checkpoint -nt mark ] || ! kill -0 $!; do :; done; kill -" + signal +
            " $!; wait $!",
        "touch mark;");
  }
};

TEST_F(Resuming, AfterAnyStepGivesTheSameBytes) {
  for (TrainOptions options :
       {TrainOptions{.augmentation = Augmentation::parse("shift=1,rotate")},
        TrainOptions{
            .optimizer = Optimizer::muon, .schedule = Schedule::trapezoid, .fit_temperature = true},
        TrainOptions{.optimizer = Optimizer::sgd,
        .learning_rate = 3,
        .momentum = 0.9,
        .early_stopping = 2}}) {
    options.epochs = 4;
    options.batch_size = 16;
    const std::string unbroken = run(options);
    std::filesystem::remove("c");
    options.checkpoint.resume = true;
    std::string resumed;
    int stops = 0;
    while ((resumed = run(options, 1)).empty()) ++stops;
    EXPECT_GE(stops, 17);
    EXPECT_TRUE(resumed == unbroken);
    EXPECT_TRUE(run(options) == unbroken) << "from a finished run";
  }
}

// The fixture was written by the first release, in the middle of epoch 2. Never write it again.
TEST_F(Resuming, FromFormat1StillEndsWhereItWould) {
  write("c", read(CONVLET_FIXTURES "/format1.checkpoint"));
  const Dataset digits = Dataset::open("digits");
  Model model = Model::create("conv(2,7,stride=7) batchnorm flatten dropout(0.1) dense", digits,
                              {.seed = 1, .normalize = true});
  const TrainResult result = train(model, digits,
                                   {.epochs = 2,
                                    .learning_rate = 0.02,
                                    .augmentation = Augmentation{.shift = 1},
                                    .checkpoint = {"c", true}});
  EXPECT_NEAR(result.test.value().nll, 0.786494, 1e-4);
}

TEST_F(Resuming, RefusesAnotherRecipeOrOtherData) {
  run({.epochs = 3, .batch_size = 16}, 8);
  EXPECT_THAT(
      failure_of([] { run({.epochs = 3, .batch_size = 8, .checkpoint = {.resume = true}}); }),
      fails_for_option("resume", "batch_size was 16"));
  write_stripes("d", "train", 101, {1, 0, 2});
  EXPECT_THAT(
      failure_of([] { run({.epochs = 3, .batch_size = 16, .checkpoint = {.resume = true}}); }),
      fails_for_option("resume", "the data"));
}

TEST_F(Resuming, OnAnotherPlanWarnsAndCarriesOn) {
  run({.epochs = 3, .batch_size = 16, .device = {"cpu", 1}}, 8);
  std::string warning;
  EXPECT_NE(run({.epochs = 3,
                 .batch_size = 16,
                 .device = {.name = "cpu", .threads = 1, .fuse = false},
                 .checkpoint = {.resume = true},
                 .callbacks = {.on_warning = [&](const std::string& line) { warning = line; }}}),
            "");
  EXPECT_THAT(warning, mentions("differ by rounding"));
}

TEST_F(Resuming, OnOtherThreadsGivesTheSameBytes) {
  const std::string whole = run({.epochs = 3, .batch_size = 16, .device = {"cpu", 1}});
  run({.epochs = 3, .batch_size = 16, .device = {"cpu", 2}}, 8);
  EXPECT_EQ(run({.epochs = 3,
                 .batch_size = 16,
                 .device = {"cpu", 5},
                 .checkpoint = {.resume = true},
                 .callbacks = {.on_warning =
                                   [](const std::string& line) {
                                     EXPECT_THAT(line, testing::Not(mentions("rounding")));
                                   }}}),
            whole);
}

TEST_F(Resuming, ANewRunKeepsAnUnfinishedCheckpoint) {
  run({.epochs = 3, .batch_size = 16}, 8);
  const std::string unfinished = read("c");
  run({.epochs = 1, .batch_size = 16}, 2);
  run({.epochs = 1});
  EXPECT_TRUE(read("c.old") == unfinished);
  EXPECT_NE(read("c.old2"), "");
}

TEST_F(Resuming, CheckpointsAreWrittenWithinAnEpoch) {
  std::set<std::string> seen;
  run({.epochs = 1,
       .batch_size = 16,
       .checkpoint = {.seconds = 0},
       .callbacks = {.on_step = [&](const TrainProgress&) { seen.insert(read("c")); }}});
  EXPECT_EQ(seen.size(), 6);
}

TEST_F(Resuming, ASetThatStreamsGivesTheSameBytes) {
  EXPECT_TRUE(Dataset::open("d", {.max_memory = 100}).streams());
  EXPECT_TRUE(run({.epochs = 2, .batch_size = 16}, -1, {.max_memory = 100}) ==
              run({.epochs = 2, .batch_size = 16}));
}

TEST_F(Resuming, EarlyStoppingKeepsTheBestEpoch) {
  write_stripes("d", "val", 101, {2, 0, 1});
  write("d/val-labels-idx1-ubyte", idx({101}, std::string(101, 1)));  // which learning makes worse
  const Dataset data = Dataset::open("d");
  Model model = Model::create("flatten dense", data);
  const TrainResult result =
      train(model, data, {.epochs = 50, .batch_size = 8, .early_stopping = 3});
  const auto best = std::ranges::min(
      result.epochs, {}, [](const EpochResult& epoch) { return epoch.validation->loss; });
  EXPECT_EQ(result.kept_epoch, best.epoch);
  EXPECT_EQ(result.epochs.size(), best.epoch + 3);
  EXPECT_EQ(model.evaluate(data).metrics.nll, best.validation->loss);
}

TEST_F(Resuming, SurvivesCtrlCAKillAndAFullDisk) {
  if (on_windows)
    GTEST_SKIP() << "it takes a shell; tools/packaging/check sends Ctrl-C from outside";
  convlet_run(std::string(long_run) + "-o unbroken");
  convlet_run("train d --model 'flatten dense' --epochs 0 -o m");
  const std::string earlier = read("m");
  const Outcome stopped = signalled("INT", "-o m");
  EXPECT_EQ(stopped.status, 130);
  EXPECT_THAT(stopped.err, mentions("saved in m.checkpoint", "--resume"));
  EXPECT_EQ(signalled("KILL", "-o m --resume").status, 137);

  const std::string checkpoint = read("m.checkpoint");
  EXPECT_THAT(convlet_run(std::string(long_run) + "-o m --resume", "ulimit -f 4;").err,
              mentions("cannot write m.checkpoint"));
  EXPECT_TRUE(read("m.checkpoint") == checkpoint);
  EXPECT_TRUE(read("m") == earlier);

  EXPECT_EQ(convlet_run(std::string(long_run) + "-o m --resume --log log.csv").status, 0);
  EXPECT_TRUE(read("m") == read("unbroken"));
  EXPECT_EQ(std::ranges::count(read("log.csv"), '\n'), 61);
  for (const auto& file : std::filesystem::directory_iterator("."))
    EXPECT_THAT(file.path().filename().string(), testing::Not(testing::StartsWith(".")));
}

}  // namespace
}  // namespace convlet::test
