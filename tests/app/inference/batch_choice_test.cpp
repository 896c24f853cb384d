// Choosing what to label next.
#include "app/inference/batch_choice.h"

#include <numeric>
#include <set>

#include "app/inference/pass_belief.h"
#include "app/tasks/registry.h"
#include "model/pass_statistics.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

constexpr std::size_t passes = 40;

/// A row for each pass: probabilities of three classes or labels, or a mean and a noise.
std::vector<float> random_sample(ObjectiveKind objective, std::uint32_t number) {
  RandomStream random(1, RandomStream::Purpose::weights, number);
  std::vector<float> rows;
  for (std::size_t t = 0; t < passes; ++t) {
    std::array<double, 3> row{};
    for (double& value : row) value = std::pow(random.uniform(), 6);
    const double total = objective == ObjectiveKind::classification ? row[0] + row[1] + row[2] : 1;
    if (objective == ObjectiveKind::regression)
      rows.insert(rows.end(), {static_cast<float>(random.uniform()), 0.2F});
    else
      for (const double value : row) rows.push_back(static_cast<float>(value / total));
  }
  return rows;
}

/// By the definition, over every way to label the batch.
double joint_information(const std::vector<std::vector<float>>& batch) {
  std::vector<std::vector<double>> outcomes{std::vector(passes, 1.0)};
  for (const std::vector<float>& sample : batch)
    for (const std::vector<double>& before : std::exchange(outcomes, {}))
      for (std::size_t c = 0; c < 3; ++c) {
        std::vector<double>& after = outcomes.emplace_back(before);
        for (std::size_t t = 0; t < passes; ++t) after[t] *= sample[3 * t + c];
      }
  double information = 0;
  for (const std::vector<double>& chances : outcomes)
    information +=
        entropy(std::array{std::accumulate(chances.begin(), chances.end(), 0.0) / passes}) -
        entropy(chances) / passes;
  return information;
}

TEST(BatchBald, TheGainsAddUpToTheJointInformation) {
  const TaskInference& task = task_of(ObjectiveKind::classification).inference;
  PassBelief belief(passes, 0);
  std::vector<std::vector<float>> batch;
  double sum = 0;
  for (std::uint32_t i = 0; i < 9; ++i) {
    sum += task.information(belief,
                            batch.emplace_back(random_sample(ObjectiveKind::classification, i)));
    task.observe(belief, batch.back());
    EXPECT_NEAR(sum, joint_information(batch), i < 7 ? 1e-4 : 0.02) << i;  // sampled past 3⁶
  }
}

std::vector<std::size_t> chosen(ObjectiveKind objective, Strategy strategy, int count,
                                float apart = 1e-4F) {
  const auto width = static_cast<int>(random_sample(objective, 0).size() / passes);
  const TaskInference& task = task_of(objective).inference;
  BatchChoice choice(task, {.select = count, .strategy = strategy}, passes, width);
  for (std::uint32_t i = 0; i < 90; ++i) {
    Tensor sample({passes, 1, width}, random_sample(objective, i / 3));
    sample.values()[0] *= 1 - apart * static_cast<float>(i % 3);
    Prediction prediction;
    prediction.mutual_information = task.information(PassBelief(passes, 0), sample.values());
    choice.add(std::move(prediction), sample, 0);
  }
  PredictResult result;
  choice.finish(result);
  return result.selected;
}

TEST(BatchBald, PassesOverCopiesWhereBaldTakesThem) {
  const auto different = [](const std::vector<std::size_t>& places) {
    std::set<std::size_t> originals;
    for (const std::size_t place : places) originals.insert(place / 3);
    return originals.size();
  };
  for (const ObjectiveKind objective : all_objectives) {
    if (task_of(objective).format.is_mask) continue;  // which has no BatchBALD
    EXPECT_EQ(different(chosen(objective, Strategy::bald, 15)), 5);
    // More than these passes can tell apart in one round.
    EXPECT_GE(different(chosen(objective, Strategy::batchbald, 15)), 13) << to_string(objective);
    EXPECT_EQ(different(chosen(objective, Strategy::batchbald, 30, 0)), 30);
    EXPECT_EQ(chosen(objective, Strategy::batchbald, 1), chosen(objective, Strategy::bald, 1));
  }
  EXPECT_EQ(chosen(ObjectiveKind::classification, Strategy::batchbald, 200).size(), 90);
}

}  // namespace
}  // namespace convlet::test
