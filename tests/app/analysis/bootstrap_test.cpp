#include "app/analysis/bootstrap.h"

#include <gmock/gmock.h>

#include <cmath>

#include "app/tasks/registry.h"
#include "runtime/graph/random.h"

namespace convlet::test {
namespace {

/// Groups of samples of two classes, in which a model is right together with a chance of
/// `accuracy`.
struct Assessed {
  Assessed(int groups, int size, double accuracy, std::uint64_t seed) {
    RandomStream random(seed, RandomStream::Purpose::weights, 0);
    std::vector<int> firsts;
    for (int i = 0; i < groups * size; ++i) {
      answers.labels.push_back(i / size % 2);
      samples.indices.push_back(i);
      firsts.push_back(i / size * size);
    }
    samples.clusters = std::make_shared<const std::vector<int>>(firsts);
    assessor = task_of(ObjectiveKind::classification).make_assessor(answers, {});
    for (int group = 0; group < groups; ++group) {
      const int answer = random.uniform() < accuracy ? group % 2 : 1 - group % 2;
      const auto confidence = static_cast<float>(0.5 + random.uniform() / 2);
      Prediction one{.class_index = answer,
                     .probabilities = {1 - confidence, 1 - confidence},
                     .confidence = confidence};
      one.probabilities[answer] = confidence;
      for (int i = 0; i < size; ++i) assessor->add(Prediction(one));
    }
    assessor->finish();
  }

  std::vector<Metric> metrics(std::uint64_t seed = 0, int threads = 1) const {
    return Bootstrap(std::array<const Assessor*, 1>{assessor.get()}, samples, seed, threads)
        .metrics_of(*assessor);
  }

  Answers answers;
  Selection samples;
  std::unique_ptr<Assessor> assessor;
};

TEST(Bootstrap, HoldsTheTrueAccuracyWithGroupsAndNearOne) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "too slow under the sanitizers";
#endif
  constexpr int seeds = 200;
  for (const auto& [groups, size, accuracy] :
       {std::tuple{40, 5, 0.8}, {8, 10, 0.7}, {50, 1, 0.97}}) {
    int held = 0;
    for (int seed = 0; seed < seeds; ++seed) {
      const auto [low, high] = Assessed(groups, size, accuracy, seed).metrics()[0].interval.value();
      held += low <= accuracy && accuracy <= high ? 1 : 0;
    }
    EXPECT_GE(held, 0.92 * seeds) << groups;
  }
}

TEST(Bootstrap, HoldsTheTrueAucOfARareClass) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "too slow under the sanitizers";
#endif
  // Negative scores are uniform, and positive ones the square root of that, so the AUC is 2 / 3.
  constexpr int seeds = 100, count = 80;
  for (const int positives : {1, 2, 5}) {
    int held = 0;
    for (int seed = 0; seed < seeds; ++seed) {
      RandomStream random(seed, RandomStream::Purpose::weights, 0);
      Answers answers{std::vector<int>(count)};
      std::fill_n(answers.labels.begin(), positives, 1);
      Selection samples;
      const auto assessor = task_of(ObjectiveKind::classification).make_assessor(answers, {});
      for (const int label : answers.labels) {
        const auto p = static_cast<float>(std::pow(random.uniform(), label == 1 ? 0.5 : 1));
        assessor->add({.probabilities = {1 - p, p}, .confidence = 1 - p});
        samples.indices.push_back(samples.size());
      }
      assessor->finish();
      const std::vector<Metric> metrics =
          Bootstrap(std::array<const Assessor*, 1>{assessor.get()}, samples, 0, 1)
              .metrics_of(*assessor);
      const auto [low, high] = find_metric(metrics, "roc_auc")->interval.value();
      held += low <= 2.0 / 3 && 2.0 / 3 <= high ? 1 : 0;
    }
    EXPECT_GE(held, 0.9 * seeds) << positives;
  }
}

TEST(Bootstrap, CountsGroupsAndNotSamples) {
  const auto width = [](int groups, int size) {
    const auto [low, high] = Assessed(groups, size, 0.8, 0).metrics()[0].interval.value();
    return high - low;
  };
  EXPECT_NEAR(width(400, 1), 2 * 1.96 * std::sqrt(0.8 * 0.2 / 400), 0.012);
  EXPECT_NEAR(width(100, 4), width(100, 1), 1e-9);
  EXPECT_FALSE(Assessed(1, 20, 0.8, 0).metrics()[0].interval);
}

TEST(Bootstrap, DependsOnTheSeedAloneAndHoldsEveryEstimate) {
  const Assessed found(60, 2, 0.8, 0);
  const std::vector<Metric> one = found.metrics(), again = found.metrics(0, 3);
  for (std::size_t i = 0; i < one.size(); ++i) {
    EXPECT_EQ(one[i].interval, again[i].interval);
    EXPECT_LT(one[i].interval.value().first, one[i].value) << one[i].key;
    EXPECT_GT(one[i].interval.value().second, one[i].value) << one[i].key;
  }
  EXPECT_NE(one[1].interval, found.metrics(1)[1].interval);
}

TEST(Bootstrap, TellsADifferenceFromNoise) {
  const auto accuracy_gap = [](double accuracy, int seed) {
    const Assessed first(40, 2, 0.6, seed), second(40, 2, accuracy, 1000 + seed);
    const std::array<const Assessor*, 2> both{first.assessor.get(), second.assessor.get()};
    return Bootstrap(both, first.samples, 0, 1).differences(*both[1], *both[0])[0];
  };
  int false_alarms = 0;
  for (int seed = 0; seed < 40; ++seed)
    false_alarms += accuracy_gap(0.6, seed).is_more_than_noise ? 1 : 0;
  EXPECT_LE(false_alarms, 4);
  const MetricDifference clear = accuracy_gap(1, 0);
  EXPECT_TRUE(clear.is_better && clear.is_more_than_noise);
}

}  // namespace
}  // namespace convlet::test
