// What a run says at its end, and what can then be done with the model.
#include <fmt/core.h>

#include <numeric>

#include "app/api/access.h"
#include "app/create/create.h"
#include "app/datasets/split.h"
#include "app/samples/picture.h"
#include "app/system/base64.h"
#include "convlet/convlet.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"
#include "tests/support/program.h"

namespace convlet::test {
namespace {

class Acting : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    write_stripes("d", "train", 300);
    write_stripes("d", "t10k", 30);
  }

  static Model trained(const TrainOptions& options = {.epochs = 6, .batch_size = 16}) {
    const Dataset data = Dataset::open("d");
    Model model = Model::create(layers, data);
    train(model, data, options);
    model.save("m");
    return model;
  }
  static void write_image(const std::filesystem::path& path, int index) {
    write(path, encode_png(displayable(Dataset::open("d").impl()[Split::train].images, index)));
  }

  static constexpr const char* layers = "conv(4,3) relu dropout(0.1) flatten dense";
};

TEST_F(Acting, TheSummaryHasWilsonsIntervalAndACommandThatRuns) {
  const Outcome run = convlet_run(
      fmt::format("train d --model '{}' --epochs 6 --batch-size 16 -o 'my model' --json", layers));
  const nlohmann::json summary = run.json().at("summary");
  EXPECT_EQ(summary["accuracy"], 1);
  EXPECT_NEAR(summary["interval"][0], 30 / (30 + 3.8415), 1e-4);
  const std::string next = summary["next"];
  EXPECT_THAT(next, mentions("convlet evaluate", "my model"));
  EXPECT_EQ(convlet_run(next.substr(std::string("convlet ").size())).status, 0);
}

TEST_F(Acting, FineTuningThatDoesHarmKeepsTheStartUnlessAsked) {
  const Model start = trained();
  const std::string harm =
      "train d --weights m --epochs 2 --optimizer sgd --lr 1 --weight-decay 1 --schedule constant "
      "--json";
  const Outcome guarded = convlet_run(harm + " -o kept");
  EXPECT_EQ(guarded.json()["kept_epoch"], 0);
  EXPECT_THAT(guarded.err, mentions("the starting weights are kept", "--keep-last"));
  EXPECT_EQ(state_of(Model::load("kept")).values.parameters, state_of(start).values.parameters);
  EXPECT_EQ(convlet_run(harm + " -o kept --resume").json()["starting_point"],
            guarded.json()["starting_point"]);
  EXPECT_EQ(convlet_run(harm + " -o last --keep-last").json()["kept_epoch"], 2);
}

TEST_F(Acting, FoldsJudgeEveryImageOnceAndThenAllAreTrainedOn) {
  const Dataset data = Dataset::open("d");
  const Selection all = Selection::all(data.impl()[Split::train]);
  std::multiset<int> judged;
  for (const Selection& fold : cut_into_folds(all, 7, 1)) {
    EXPECT_THAT(fold.size(), testing::AnyOf(42, 43));
    judged.insert(fold.indices.begin(), fold.indices.end());
  }
  EXPECT_THAT(judged, testing::ElementsAreArray(all.indices));

  const auto json =
      convlet_run(fmt::format("train d --model '{}' --epochs 1 --folds 3 -o folded --json", layers))
          .json();
  const std::vector<double> losses = json["folds"]["nll"]["values"];
  ASSERT_EQ(losses.size(), 3);
  EXPECT_NEAR(json["folds"]["nll"]["mean"], std::accumulate(losses.begin(), losses.end(), 0.0) / 3,
              1e-12);
  EXPECT_EQ(state_of(Model::load("folded")).values.parameters,
            state_of(trained({.epochs = 1, .validation_split = 0})).values.parameters);
}

TEST_F(Acting, ForeignImagesAreUnknownAndFewFamiliarOnes) {
  trained();
  const Model model = Model::load("m");
  PredictOptions options;
  options.unknown = true;
  EXPECT_LE(std::ranges::count_if(model.predict(Dataset::open("d"), options).predictions,
                                  &Prediction::unknown),
            4);
  Tensor upright_stripe({1, 1, 8, 8}, std::vector<float>(64));
  for (std::size_t y = 0; y < 8; ++y) upright_stripe.values()[8 * y + 6] = 1;
  const Prediction foreign = model.predict(upright_stripe, options).predictions.at(0);
  EXPECT_TRUE(foreign.unknown);
  options.mc_samples = 5;
  EXPECT_NEAR(model.predict(upright_stripe, options).predictions.at(0).distance, foreign.distance,
              1e-6);
  EXPECT_THAT(failure_of([&] {
                Model::create(layers, Dataset::open("d")).predict(upright_stripe, options);
              }),
              fails_for_option("unknown"));
}

TEST_F(Acting, ASecondSortingMayAddImagesButNotContradictTheFirst) {
  write_image("a/1.png", 0);
  write_image("b/1.png", 3);
  ClassFolders("sorted", {"cat", "dog"}).copy("a/1.png", {0});
  std::filesystem::rename("sorted/cat/1.png", "sorted/cat/1 (2).png");
  ClassFolders refused("sorted", {"cat", "dog"});
  refused.copy("b/1.png", {1});
  EXPECT_THAT(failure_of([&] { refused.copy("a/1.png", {refused.referred()}); }),
              fails_with(ErrorKind::input, "earlier sorting", native("sorted/cat")));
  EXPECT_EQ(std::distance(std::filesystem::recursive_directory_iterator("sorted"), {}), 2);
  EXPECT_EQ(read("sorted/cat/1 (2).png"), read("a/1.png"));

  ClassFolders("sorted", {"cat", "dog"}).copy("b/1.png", {1});
  EXPECT_EQ(read("sorted/dog/1.png"), read("b/1.png"));
}

TEST_F(Acting, SortingCopiesAndNeverReplaces) {
  write_image("a/1.png", 0);
  write_image("b/1.png", 3);
  for (int run = 0; run < 2; ++run) {
    ClassFolders folders("sorted", {"../up", "x/y", "x_y"});
    folders.copy("a/1.png", {0, 1});
    for (int again = 0; again < 2; ++again) folders.copy("b/1.png", {0, 2});
  }
  EXPECT_EQ(read("sorted/x_y (2)/1.png"), read("a/1.png"));
  EXPECT_EQ(read("sorted/x_y/1.png"), read("b/1.png"));
  EXPECT_EQ(read("sorted/_._up/1.png"), read("a/1.png"));
  EXPECT_EQ(read("sorted/_._up/1 (2).png"), read("b/1.png"));
  EXPECT_FALSE(std::filesystem::exists("sorted/_._up/1 (3).png"));

  trained();
  const Outcome run =
      convlet_run("predict m a b --sort-into top --top 1 --sort entropy --report r.html");
  EXPECT_THAT(run.out, testing::StartsWith("input,class,confidence,entropy,p_0"));
  EXPECT_EQ(std::distance(std::filesystem::recursive_directory_iterator("top"), {}), 2);
  EXPECT_THAT(read("r.html"), mentions(native("a/1.png"), native("b/1.png")));
  EXPECT_THAT(convlet_run("predict m d --sort-into rows").err, mentions("not a file of its own"));
  EXPECT_EQ(convlet_run("predict m a --mc-samples 9 --sort mutual_information").status, 0);
  EXPECT_THAT(convlet_run("predict m a --sort-into a/sorted").err, mentions("lies in the input"));
  EXPECT_THAT(convlet_run("predict m --report a/1.png b/1.png").err,
              mentions("would be overwritten"));
  EXPECT_EQ(convlet_run("predict m a --report --unknown").status, 2);
  EXPECT_EQ(convlet_run("show m --activations a/1.png -q").err, "");
}

TEST_F(Acting, AHeatMapNamesWhatIsWrong) {
  const Model model = trained();
  const Heatmaps maps = model.heatmaps({.paths = {"d"}}, {.mc_samples = 3});
  EXPECT_THAT(maps.disagreement.shape(), testing::ElementsAre(30, 6, 6));
  EXPECT_EQ(std::ranges::max(maps.maps.values()), 1);
  EXPECT_THAT(failure_of([&] { model.heatmaps({.paths = {"d"}}, {}, {.class_name = "cat"}); }),
              fails_for_option("class_name", "0, 1, 2"));
  EXPECT_THAT(failure_of([&] { model.heatmaps({.paths = {"d"}}, {}, {.layer = "4"}); }),
              fails_for_option("layer", "'4'"));
  EXPECT_THAT(
      failure_of([&] { Model::create("mlp", Dataset::open("d")).heatmaps({.paths = {"d"}}); }),
      fails_with(ErrorKind::input, "convolution"));
}

TEST_F(Acting, AnAuditFindsAWrongLabelAndACopy) {
  const Dataset data = Dataset::open("d");
  const std::vector<int> labels = data.labels(Split::train);
  for (int i = 0; i < 90; ++i)
    write(fmt::format("set/train/{}/{}.png", (labels[i] + (i == 40 ? 1 : 0)) % 3, i),
          encode_png(displayable(data.impl()[Split::train].images, i)));
  write_image(fmt::format("set/test/{}/copy.png", labels[7]), 7);
  const Audit found =
      audit(set_up("set", {.model = layers, .training = {.batch_size = 16}}), {.report = true});
  EXPECT_THAT(found.suspects.at(0).input, testing::EndsWith("40.png"));
  EXPECT_EQ(found.suspects[0].likely, labels[40]);
  ASSERT_EQ(found.duplicates.size(), 1);
  EXPECT_THAT(found.duplicates[0].at(0).input, testing::EndsWith("7.png"));
  EXPECT_EQ(found.duplicates[0].at(1).split, Split::test);
  EXPECT_THAT(found.report, mentions("40.png", "copy.png"));
}

TEST_F(Acting, FineTuningAfterAHeadResumesToTheSameFile) {
  const Dataset whole = Dataset::open("d", {.shape = ImageShape{3, 32, 32}});
  const Dataset data =
      whole.subset(Split::train, std::vector<std::size_t>{0, 1, 2, 3, 4, 5, 6, 7, 8});
  Model::create("mobilenet-v3", data).save("base");
  const auto run = [&](const std::string& name, bool stop, bool resume) {
    Model model = ModelAccess::wrap(
        create_on_backbone(backbone_named("mobilenet-v3"), data.impl(), {.weights = "base"}));
    TrainOptions options{.epochs = 1,
                         .batch_size = 4,
                         .augmentation = Augmentation{.flip = true},
                         .checkpoint = {name + ".checkpoint", resume}};
    bool fine_tunes = false;
    options.head_first = true;
    options.output.path = name;
    options.callbacks.on_start = [&](const TrainStart& start) { fine_tunes = start.fine_tunes; };
    options.should_stop = [&] { return stop && fine_tunes; };
    EXPECT_EQ(train(model, data, options).interrupted, stop);
    EXPECT_TRUE(fine_tunes);
  };
  run("whole", false, false);
  write("parts", read("base"));
  run("parts", true, false);
  EXPECT_TRUE(read("parts") == read("base")) << "an unfinished run replaces no model";
  run("parts", false, true);
  EXPECT_TRUE(read("whole") == read("parts"));
}

TEST(Base64, IsThatOfRfc4648) {
  EXPECT_EQ(to_base64("fooba"), "Zm9vYmE=");
  for (const std::string bytes : {"", "f", "fo", "\xFF\xFE\x80z"})
    EXPECT_EQ(from_base64(to_base64(bytes)), bytes);
}

}  // namespace
}  // namespace convlet::test
