// The rules that calibrate fits keep their promises, over many simulated calibrations.
#include <fmt/core.h>
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "app/analysis/calibration.h"
#include "app/api/access.h"
#include "app/tasks/classification/rules.h"
#include "app/tasks/distributions.h"
#include "app/tasks/fitting.h"
#include "app/tasks/inference.h"
#include "convlet/convlet.h"
#include "runtime/graph/random.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

constexpr int calibrations = 200;
constexpr double excess = 1.5;  // the model's logits over the true ones

/// A population, and a model's outputs for it.
struct Population {
  int classes = 2;        // with two, one sample in ten has the class 0. With 0, it is regression
  int largest_group = 1;  // a group has from 1 to this many samples
  double shared = 0;      // the share of the noise's variance that a group has in common
  double separation = 3;  // of the true class's score from the others, in standard deviations

  Model model() const {
    std::vector<std::string> names;
    for (int c = 0; c < std::max(classes, 1); ++c) names.push_back(std::to_string(c));
    return Model::create(
        "flatten dense", {1, 1, 1}, names,
        {.objective = classes > 0 ? ObjectiveKind::classification : ObjectiveKind::regression});
  }
};

struct Draw {
  Draw(const Population& population, const Task& task, int groups, std::uint64_t seed)
      : random(seed, RandomStream::Purpose::weights, 0) {
    std::vector<int> firsts;
    for (int group = 0; group < groups; ++group) {
      if (group == groups / 2) half = firsts.size();
      const int classes = population.classes, first = static_cast<int>(firsts.size());
      const int label = classes == 2 ? int{random.uniform() > 0.1} : below(classes);
      const double scale = std::exp(normal() / 2);
      std::vector<double> common(std::max(classes, 1));
      for (double& value : common) value = std::sqrt(population.shared) * normal();
      for (int left = 1 + below(population.largest_group); left > 0; --left) {
        std::vector<double> noise = common;
        for (double& value : noise) value += std::sqrt(1 - population.shared) * normal();
        const std::vector<float> row = classes > 0 ? add_class(label, noise, population.separation)
                                                   : add_number(scale, noise[0]);
        predictions.push_back(task.inference.of_one_pass(noise.size(), row));
        samples.indices.push_back(static_cast<int>(firsts.size()));
        firsts.push_back(first);
      }
    }
    samples.clusters = std::make_shared<const std::vector<int>>(firsts);
  }

  std::vector<float> add_class(int label, std::vector<double> scores, double separation) {
    answers.labels.push_back(label);
    scores[label] += separation;
    if (scores.size() == 2) scores[1] += std::log(9) / separation;
    for (double& score : scores) score = std::exp(excess * separation * score);
    const double sum = std::accumulate(scores.begin(), scores.end(), 0.0);
    std::vector<float> probabilities;
    probabilities.reserve(scores.size());
    for (const double score : scores) probabilities.push_back(static_cast<float>(score / sum));
    return probabilities;
  }
  std::vector<float> add_number(double scale, double noise) {
    answers.values.push_back(static_cast<float>(scale * noise));
    return {0, static_cast<float>(scale)};
  }

  int below(int count) { return static_cast<int>(count * random.uniform()); }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - random.uniform()));
    return radius * std::cos(2 * std::numbers::pi * random.uniform());
  }

  CalibrateResult calibrate(Model& model, const CalibrateOptions& wanted,
                            const PredictOptions& options = {}) {
    CalibrateResult result{.device = {}, .calibration = {.coverage = wanted.coverage}};
    state_of(model).task().calibration.fit(
        state_of(model), {samples, half, predictions, answers, "images", options, wanted}, result);
    return result;
  }

  RandomStream random;
  std::vector<Prediction> predictions;
  Answers answers;
  Selection samples;
  std::size_t half = 0;
};

/// What the rules achieve in the population, averaged over the calibrations. Each new sample counts
/// with its true probabilities in place of a label, which removes most of the noise.
struct Achieved {
  Achieved(const Population& population, int groups, const CalibrateOptions& wanted) {
    Model model = population.model();
    const Task& task = state_of(model).task();
    const Draw unseen({population.classes, 1, 0, population.separation}, task, 5000, calibrations);
    std::vector<Prediction> truths = unseen.predictions;
    for (Prediction& one : truths) task.calibration.apply({.temperature = excess}, one);
    for (int seed = 0; seed < calibrations; ++seed) try {
        add(task, Draw(population, task, groups, seed).calibrate(model, wanted).calibration,
            unseen.predictions, truths);
      } catch (const Error&) {
        refused += 1.0 / calibrations;
      }
    answered /= 1 - refused;
    for (int c = 0; c < 2; ++c) recall.at(c) /= 1 - refused, coverage.at(c) /= 1 - refused;
  }

  void add(const Task& task, const Calibration& calibration, std::span<const Prediction> unseen,
           std::span<const Prediction> truths) {
    double errors = 0, answers = 0;
    std::array<double, 2> in_class{}, right{}, covered{};
    Prediction one;
    for (std::size_t i = 0; i < unseen.size(); ++i) {
      task.calibration.apply(calibration, one = unseen[i]);
      const std::vector<float>& chances = truths[i].probabilities;
      if (!one.abstain) {
        ++answers;
        errors += chances.empty() ? one.standard_deviation * std::sqrt(2 / std::numbers::pi)
                                  : 1 - chances[one.class_index];
      }
      for (int c = 0; c < 2 && !chances.empty(); ++c) {
        in_class.at(c) += chances[c];
        right.at(c) += one.class_index == c ? chances[c] : 0;
        covered.at(c) += std::ranges::count(one.prediction_set, c) * chances[c];
      }
    }
    if (calibration.referral && errors > calibration.referral->max_error * answers) ++broken;
    answered += answers / unseen.size() / calibrations;
    for (int c = 0; c < 2; ++c) {
      recall.at(c) += right.at(c) / std::max(in_class.at(c), 1.0) / calibrations;
      coverage.at(c) += covered.at(c) / std::max(in_class.at(c), 1.0) / calibrations;
    }
  }

  int broken = 0;
  double refused = 0, answered = 0;
  std::array<double, 2> recall{}, coverage{};
};

struct Scenario {
  const char* name;
  Population population;
  int groups;
  CalibrateOptions wanted;
};

class Promises : public testing::TestWithParam<Scenario> {};

TEST_P(Promises, HoldOverManyCalibrations) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "too slow under the sanitizers";
#endif
  const auto& [name, population, groups, wanted] = GetParam();
  const Achieved found(population, groups, wanted);
  fmt::print(
      "broken {:.1f}%, refused {:.1f}%, answered {:.1f}%, recall {:.1f}% and {:.1f}%, coverage "
      "{:.1f}% and {:.1f}%\n",
      100.0 * found.broken / calibrations, 100 * found.refused, 100 * found.answered,
      100 * found.recall[0], 100 * found.recall[1], 100 * found.coverage[0],
      100 * found.coverage[1]);
  constexpr double noise = 0.005;  // about two standard errors of these means
  EXPECT_LE(found.broken, 0.05 * calibrations);
  EXPECT_LE(found.refused, 0.15);
  EXPECT_GT(found.answered, 0.5);
  EXPECT_GE(found.recall[0], wanted.sensitivity.value_or(0) - noise);
  EXPECT_GE(found.recall[1], wanted.specificity.value_or(0) - noise);
  for (const double coverage : found.coverage)
    EXPECT_GE(coverage, wanted.per_class ? wanted.coverage - noise : 0);
}

const CalibrateOptions all_rules{
    .per_class = true, .positive = "0", .sensitivity = 0.9, .max_error = 0.04};

INSTANTIATE_TEST_SUITE_P(
    , Promises,
    testing::Values(
        Scenario{"Referral", {.separation = 2}, 1000, {.max_error = 0.03}},
        Scenario{"AllRules", {.separation = 2}, 800, all_rules},
        Scenario{"GroupsThatErrTogether", {2, 8, 0.95, 2}, 800, all_rules},
        Scenario{"GroupsThatErrApart", {2, 8, 0.3, 2}, 800, all_rules},
        Scenario{"Specificity", {2, 4, 0.7}, 300, {.positive = "0", .specificity = 0.95}},
        Scenario{"FiveClasses", {5, 1, 0, 2.5}, 600, {.per_class = true, .max_error = 0.06}},
        Scenario{"Regression", {0}, 500, {.max_error = 0.75}},
        Scenario{"RegressionInGroups", {0, 8, 0.9}, 500, {.max_error = 0.75}}),
    [](const auto& one) { return std::string(one.param.name); });

TEST(PredictionSets, CoverExactlyAsTheRankSays) {
  // With 24 samples the promise is ⌈25 · 0.9⌉ / 25 = 0.92. One rank less would give 0.88.
  const Population population{.classes = 5, .separation = 1};
  const Model model = population.model();
  constexpr int splits = 400;
  double coverage = 0;
  for (int seed = 0; seed < splits; ++seed) {
    Draw held(population, state_of(model).task(), 24, seed);
    Draw unseen(population, state_of(model).task(), 50, splits + seed);
    const Calibration calibration{
        .threshold =
            fit_set_threshold({held.samples, 0, held.predictions, held.answers, "images", {}, {}})};
    for (Prediction& one : unseen.predictions) decide(calibration, one);
    coverage += state_of(model)
                    .task()
                    .assess(unseen.predictions, unseen.answers, {&calibration})
                    .sets->coverage /
                splits;
  }
  EXPECT_NEAR(coverage, 0.92, 0.012);
}

TEST(PredictionSets, NameAClassThatTheyLeaveShort) {
  const Population population{.separation = 1.5};
  Model model = population.model();
  std::string warnings;
  const PredictOptions options{.on_warning = [&](const std::string& text) { warnings += text; }};
  const Draw held(population, state_of(model).task(), 1000, 0);
  EXPECT_THAT(Draw(held).calibrate(model, {.coverage = 0.95}, options).short_classes,
              testing::ElementsAre(0));
  EXPECT_THAT(warnings, mentions("% of '0'", "per_class"));
  EXPECT_THAT(Draw(held).calibrate(model, {.coverage = 0.95, .per_class = true}).short_classes,
              testing::IsEmpty());
}

TEST(Referral, SaysHowManySamplesItWouldTake) {
  const Population flawless{.separation = 12};
  Model model = flawless.model();
  const auto fit = [&](const Population& population, int groups, const CalibrateOptions& wanted) {
    return [=, &model] {
      Draw(population, state_of(model).task(), groups, 0).calibrate(model, wanted);
    };
  };
  // 0.95⁵⁸ is above 0.05, and 0.95⁵⁹ below.
  EXPECT_THAT(failure_of(fit(flawless, 40, {.max_error = 0.05})),
              fails_with(ErrorKind::input, "40 images", "about 59"));
  EXPECT_NO_THROW(fit(flawless, 59, {.max_error = 0.05})());
  EXPECT_THAT(failure_of(fit({2, 9, 1, 12}, 58, {.max_error = 0.05})),
              fails_with(ErrorKind::input, "58 groups"));
  EXPECT_THAT(failure_of(fit({.separation = 0.1}, 500, {.max_error = 0.01})),
              fails_with(ErrorKind::input, "would not help"));
  EXPECT_THAT(failure_of(fit(flawless, 60, {.positive = "0", .sensitivity = 0.95})),
              fails_with(ErrorKind::input, "of '0'", "at least 19"));
}

TEST(Referral, AnswersEverythingOnceThereAreEnoughSamplesWithNoErrors) {
  const Population population;
  const Model model = population.model();
  for (int count = 59; count < 400; count += 3) {
    Draw held(population, state_of(model).task(), count, 0);
    for (int i = 0; i < count; ++i) held.answers.labels[i] = held.predictions[i].class_index;
    for (int i = 0; i < count; ++i) held.predictions[i].confidence = 1 - 0.001 * i;
    EXPECT_EQ(fit_class_referral(
                  {held.samples, 0, held.predictions, held.answers, "images", {}, {}}, 0.05)
                  .answered,
              1)
        << count;
  }
}

TEST(Referral, UsesTheExactBinomialTail) {
  EXPECT_NEAR(binomial_p_value(0, 59, 0.05), std::pow(0.95, 59), 1e-12);
  EXPECT_NEAR(binomial_p_value(0.3, 10, 0.5), (1 + 10 + 45 + 120) / 1024.0, 1e-12);
  EXPECT_NEAR(binomial_p_value(0.05, 10.5, 0.5), (1 + 10 / 2.0) / 1024, 1e-12);
  EXPECT_NEAR(binomial_p_value(0.5, 100'000, 0.5), 0.5013, 1e-4);
}

TEST(ShiftCheck, TellsAShiftedBatchAndHardlyEverAnother) {
  const Population usual{5, 4, 0.9}, blurred{5, 4, 0.9, 1.5};
  const Model model = usual.model();
  const Task& task = state_of(model).task();
  int false_alarms = 0, found = 0;
  for (int seed = 0; seed < 100; ++seed) {
    const Draw held(usual, task, 150, seed);
    const auto summary =
        PredictionSummary::of(task.inference, held.predictions, ClusterSizes(held.samples));
    const auto is_flagged = [&](const Population& population) {
      ShiftCheck check(task.inference, summary);
      for (const Prediction& one : Draw(population, task, 50, 100 + seed).predictions)
        check.add(one);
      return int{!check.finding().empty()};
    };
    false_alarms += is_flagged(usual);
    found += is_flagged(blurred);
  }
  EXPECT_LE(false_alarms, 1);
  EXPECT_GE(found, 95);
}

}  // namespace
}  // namespace convlet::test
