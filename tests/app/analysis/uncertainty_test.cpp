#include <algorithm>
#include <cmath>
#include <numeric>

#include "app/tasks/classification/classification.h"
#include "app/tasks/classification/metrics.h"
#include "app/tasks/fitting.h"
#include "convlet/convlet.h"
#include "runtime/graph/random.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"
#include "tests/support/program.h"

namespace convlet::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// Of two classes, given the probability of the first.
std::vector<Prediction> predictions_of(const std::vector<float>& firsts) {
  std::vector<Prediction> predictions(firsts.size());
  for (std::size_t i = 0; i < firsts.size(); ++i) {
    predictions[i].probabilities = {firsts[i], 1 - firsts[i]};
    predictions[i].class_index = firsts[i] >= 0.5 ? 0 : 1;
    predictions[i].confidence = std::ranges::max(predictions[i].probabilities);
  }
  return predictions;
}

/// A model that is too sure: its logits are `excess` times those that the labels are drawn from.
struct Overconfident {
  Overconfident(int count, double excess, std::uint64_t seed) {
    RandomStream random(seed, RandomStream::Purpose::weights, 0);
    std::vector<float> firsts;
    for (int i = 0; i < count; ++i) {
      const double logit = 6 * random.uniform() - 3;
      labels.push_back(random.uniform() < 1 / (1 + std::exp(-logit)) ? 0 : 1);
      firsts.push_back(static_cast<float>(1 / (1 + std::exp(-excess * logit))));
    }
    predictions = predictions_of(firsts);
  }

  std::vector<Prediction> predictions;
  std::vector<int> labels;
};

TEST(Assessment, FollowsTheDefinitions) {
  const Assessment result = assess(predictions_of({1, 0.75, 0.75, 0.375}), std::vector{0, 0, 1, 1});
  EXPECT_EQ(result.accuracy, 0.75);
  EXPECT_DOUBLE_EQ(result.nll, -std::log(0.75 * 0.25 * 0.625) / 4);
  EXPECT_DOUBLE_EQ(result.brier, 2 * (0.25 * 0.25 + 0.75 * 0.75 + 0.375 * 0.375) / 4);
  EXPECT_DOUBLE_EQ(result.ece, 0.5 * 0.25 + 0.25 * 0.375);
  EXPECT_DOUBLE_EQ(result.aurc, (0 + 0.5 / 2 + 1.0 / 3 + 1.0 / 4) / 4) << "a tie shares its error";
  EXPECT_THAT(result.confusion, ElementsAre(ElementsAre(2, 0), ElementsAre(1, 1)));
  EXPECT_DOUBLE_EQ(result.classes[0].precision, 2.0 / 3);
  EXPECT_EQ(result.classes[1].recall, 0.5);
  EXPECT_TRUE(std::isfinite(assess(predictions_of({1}), std::vector{1}).nll));
  EXPECT_THAT(failure_of([] { assess(predictions_of({1}), std::vector{2}); }),
              fails_with(ErrorKind::input, "label 2"));
  EXPECT_THAT(failure_of([] { assess({}, {}); }), fails_with(ErrorKind::input));
}

TEST(Separation, CountsATieAsHalf) {
  const OodMetrics found =
      separation(predictions_of({1, 0.75}), predictions_of({0.75, 0.5}), Measure::confidence);
  EXPECT_EQ(found.auroc, 3.5 / 4);
  EXPECT_EQ(found.fpr95, 0.5);
}

TEST(Calibration, FindsHowMuchTooSureAModelIs) {
  for (const double excess : {0.5, 3.0}) {
    const Overconfident model(3000, excess, 1);
    EXPECT_NEAR(fit_temperature(model.predictions, model.labels), excess, 0.1 * excess);
  }
}

TEST(Models, NeedMcDropoutWhenItComesBeforeMaxPooling) {
  const auto needs = [](const std::string& text) {
    return Model::create(text, {1, 16, 16}, {"a", "b"}).needs_mc_dropout();
  };
  EXPECT_TRUE(needs("bayes-lenet"));
  EXPECT_TRUE(needs("conv(2,3) dropout(0.5) batchnorm relu maxpool(2) flatten dense"));
  for (const char* text : {"lenet", "wide-cnn", "conv(2,3) dropout2d(0.5) maxpool(2) flatten dense",
                           "dropout(0.5) conv(2,3) maxpool(2) flatten dense"})
    EXPECT_FALSE(needs(text)) << text;
}

class Uncertainty : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    write_stripes("d", "train", 300, {0, 1, 2, 8});  // 0 and 8 look alike, so there are mistakes
    write_stripes("d", "t10k", 40, {0, 1, 2, 8});
    data = Dataset::open("d");
    model = Model::create("flatten dropout(0.3) dense", *data);
    train(*model, *data, {.epochs = 2, .batch_size = 8, .validation_split = 0.2});
  }

  /// `warnings` then holds only what the call with these options says.
  PredictOptions noting(PredictOptions options) {
    warnings.clear();
    options.on_warning = [this](const std::string& line) { warnings += line + "\n"; };
    return options;
  }

  std::optional<Dataset> data;
  std::optional<Model> model;
  std::string warnings;
};

TEST_F(Uncertainty, CalibrationFindsTheHeldOutImagesAndSurvivesInTheFile) {
  const auto raw = model->predict(*data, {.mc_samples = 40}).predictions;
  const CalibrateResult result = model->calibrate(*data, noting({.mc_samples = 40}));
  EXPECT_THAT(warnings, matches("^60 images are too few[^\n]*\n(the sets are for [^\n]*\n)?$"));
  EXPECT_EQ(result.split, Split::validation);
  EXPECT_EQ(result.temperature_images + result.threshold_images, 60);
  model->save("m");

  const Model loaded = Model::load("m");
  EXPECT_EQ(loaded.calibration()->threshold, result.calibration.threshold);
  const auto calibrated = loaded.predict(*data, {.mc_samples = 40}).predictions;
  for (std::size_t i = 0; i < raw.size(); ++i) {
    EXPECT_NE(calibrated[i].entropy, raw[i].entropy);
    EXPECT_EQ(calibrated[i].class_index, raw[i].class_index);
    EXPECT_EQ(calibrated[i].mutual_information, raw[i].mutual_information);
  }
  loaded.save("again");
  EXPECT_EQ(read("again"), read("m"));

  EXPECT_FALSE(loaded.predict(*data, noting({.mc_samples = 0})).sampling.calibrated);
  EXPECT_THAT(warnings, mentions("m was calibrated with mc_samples=40", "not used for 0"));
  loaded.evaluate(*data, noting({.mc_samples = 40, .split = Split::validation}));
  EXPECT_THAT(warnings, mentions("was fitted to 60 of these images"));
  EXPECT_FALSE(loaded.predict(*data, {.ensemble = {loaded}}).sampling.calibrated);
  train(*model, *data, {.epochs = 1});
  EXPECT_FALSE(model->calibration()) << "it was for other weights";
}

TEST_F(Uncertainty, CalibrationKnowsTrainingImagesInAnyOrderAndAfterFineTuning) {
  std::vector<std::size_t> some(30);
  std::iota(some.rbegin(), some.rend(), 100);
  model->save("m");
  Model tuned = Model::create("", *data, {.weights = "m"});
  const CalibrateResult result = tuned.calibrate(data->subset(Split::train, some));
  const auto held_out = model->predict(*data, {.split = Split::validation}).predictions;
  const auto is_among_them = [](const Prediction& one) {
    return has_match(one.input, R"(\[1[012]\d\])");
  };
  EXPECT_EQ(result.left_out, 30 - std::ranges::count_if(held_out, is_among_them));
  EXPECT_EQ(result.temperature_images + result.threshold_images, 30 - result.left_out);
  EXPECT_EQ(tuned.calibrate(*data, {.split = Split::test}).left_out, 0);
  EXPECT_THAT(failure_of([&] { data->subset(Split::test, some); }),
              fails_with(ErrorKind::input, "129"));
}

TEST_F(Uncertainty, TooFewImagesForTheCoveragePutEveryClassInTheSet) {
  model->calibrate(*data, noting({}), {.coverage = 0.99});
  EXPECT_THAT(warnings, mentions("every class", "at least 198"));
  const SetMetrics sets = model->evaluate(*data).metrics.sets.value();
  EXPECT_EQ(sets.coverage, 1);
  EXPECT_EQ(sets.mean_size, 4);
}

TEST_F(Uncertainty, SaysWhenThePassesAreTooFew) {
  const Model noisy = Model::create("flatten dropout(0.99) dense", *data);
  const auto error = [&](int passes) {
    return noisy.predict(*data, noting({.mc_samples = passes})).sampling.standard_error.value();
  };
  EXPECT_GT(error(4), 0.05);
  EXPECT_THAT(warnings, mentions("T = 4 is too small", "mc_samples="));
  EXPECT_LT(error(200), 0.05);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Uncertainty, AnEnsemblesSamplesAreItsMembersStacked) {
  write_stripes("many", "t10k", 4100);  // more than the members take in one turn
  const Model other = Model::create("flatten dropout(0.5) dense", *data);
  const auto samples = [](const Model& first, PredictOptions options) {
    options.keep_samples = true;
    const Tensor all = first.predict_files({"many"}, options).samples;
    return std::vector(all.values().begin(), all.values().end());
  };
  std::vector<float> stacked = samples(*model, {.mc_samples = 2});
  std::ranges::copy(samples(other, {.mc_samples = 2}), std::back_inserter(stacked));
  EXPECT_TRUE(samples(*model, {.mc_samples = 2, .batch_size = 100, .ensemble = {other}}) ==
              stacked);

  const Model stranger = Model::create("flatten dense", data->shape(), {"a", "b", "c", "d"});
  EXPECT_THAT(failure_of([&] { model->predict(*data, {.ensemble = {stranger}}); }),
              fails_with(ErrorKind::input, "class_names"));
}

TEST_F(Uncertainty, TheOrderOfTheImagesDoesNotMatter) {
  const auto all = model->predict(*data, {.mc_samples = 5}).predictions;
  const std::vector<std::size_t> picked{31, 2, 17};
  const auto some =
      model->predict(data->subset(Split::test, picked), {.mc_samples = 5}).predictions;
  for (std::size_t i = 0; i < picked.size(); ++i)
    EXPECT_EQ(some[i].probabilities, all[picked[i]].probabilities);
}

TEST_F(Uncertainty, TheReportIsWholeAndNamesStayText) {
  // Windows allows no < in a file's name.
  const std::string model_file = on_windows ? "&lt;b" : "<b>m";
  const std::string other = on_windows ? "&lt;u" : "<u>";
  convlet_run("train d --model 'flatten dropout(0.3) dense' --epochs 2 -o '" + model_file +
              "' --class-names '<script>,\" onload=\"x,=1+1,a&b'");
  write_stripes(other, "t10k", 5, {5});
  ASSERT_EQ(convlet_run("evaluate '" + model_file + "' d --mc-samples 5 --ood '" + other +
                        "' --report r.html")
                .status,
            0);
  const std::string page = read("r.html");
  EXPECT_THAT(page, mentions("&lt;script&gt;", "a&amp;b"));
  EXPECT_THAT(
      page, on_windows ? mentions("&amp;lt;b", "&amp;lt;u") : mentions("&lt;b&gt;m", "&lt;u&gt;"));
  for (const char* unwanted : {"<script", "<b>m", "<u>", "onload=\"", "://", "nan,", "'nan"})
    EXPECT_EQ(page.find(unwanted), std::string::npos) << unwanted;
  for (const char* title : {"Training loss", "Reliability", "Risk and coverage", "Confusion",
                            "Unfamiliar: entropy", "Most uncertain", "Confidently wrong", "165°"})
    EXPECT_NE(page.find(title), std::string::npos) << title;

  const Model bare = Model::create("flatten dense", *data);
  const Dataset one = data->subset(Split::test, std::vector<std::size_t>{0});
  EXPECT_THAT(bare.evaluate(one, {}, {.report = true}).report,
              mentions("records no training", "scrambled", "only one pass"));
}

TEST_F(Uncertainty, TrainGivesTheMcDropoutFigureOfAModelThatNeedsIt) {
  const std::string command = "train d --epochs 1 --json --model ";
  EXPECT_FALSE(convlet_run(command + "'flatten dropout(0.3) dense'").json().contains("mc_dropout"));
  const auto trained = convlet_run(command + "'dropout(0.3) maxpool(2) flatten dense'").json();
  const auto evaluated = convlet_run("evaluate model.safetensors d --json").json();
  EXPECT_EQ(evaluated.at("mc_samples"), 50);
  EXPECT_EQ(trained.at("mc_dropout").at("nll"), evaluated.at("nll"));
  EXPECT_EQ(trained.at("summary").at("accuracy"), evaluated.at("accuracy"));
  EXPECT_EQ(convlet_run("predict model.safetensors d --json").json().at("mc_samples"), 50);
  EXPECT_THAT(convlet_run("predict model.safetensors d --mc-samples 0").err,
              mentions("needs MC dropout"));
}

TEST_F(Uncertainty, CommandsRefuseBeforeTheyLoseAnything) {
  model->save("m");
  model->save("other");
  const std::string before = read("m");
  for (const auto& [arguments, status, cause] :
       std::vector<std::tuple<std::string, int, std::string>>{
           {"predict m d --sort mutual-information", 2, "--mc-samples"},
           {"predict m d --top 0", 2, "--top"},
           {"predict m d -o x --save-samples ./x", 2, "two outputs"},
           {"predict other d --ensemble m --save-samples m", 1, "overwritten"},
           {"predict m d --mc-samples 1000000000 --save-samples x", 1, "too many"},
           {"evaluate m d --report m", 1, "overwritten"},
           {"evaluate m d --ood absent", 1, "absent"},
           {"calibrate m d --coverage 90", 2, "below 1"},
           {"calibrate m d --coverage 0", 2, "above 0"},
           {"calibrate m digits", 1, "class '3'"}}) {
    const Outcome outcome = convlet_run(arguments);
    EXPECT_EQ(outcome.status, status) << arguments;
    EXPECT_THAT(outcome.err, mentions(cause));
  }
  EXPECT_EQ(read("m"), before);
}

}  // namespace
}  // namespace convlet::test
