#include "app/training/measure.h"

#include "app/analysis/evaluate.h"
#include "app/tasks/fitting.h"
#include "app/training/plan.h"

namespace convlet {
namespace {

void hide_fitted_metrics(const TaskTraining& task, Evaluation& evaluation) {
  task.hide_fitted_metrics(evaluation.metrics);
  task.hide_fitted_metrics(evaluation.single_pass);
  for (Method& method : evaluation.methods) task.hide_fitted_metrics(method.metrics);
}

}  // namespace

void measure(const ModelState& model, const Partition& partition, const TrainOptions& options,
             const OutcomesOf& outcomes_of, TrainResult& result) {
  const Task& task = model.task();
  const Split measured = partition.test.size() > 0 ? Split::test : Split::validation;
  result.leakage.clear();
  for (const Split split : {Split::validation, Split::test}) {
    const bool is_test = split == Split::test;
    const Selection& samples = is_test ? partition.test : partition.validation;
    const Selection& unseen = is_test ? partition.unseen_test : partition.unseen_validation;
    if (samples.size() == 0 || (!is_test && result.epochs.empty()) ||
        (split != measured && unseen.size() == samples.size()))
      continue;
    Outcomes outcomes = outcomes_of(split, samples);
    if (auto leakage = leakage_in(*partition.data, is_test ? split : partition.validation_source,
                                  samples, unseen, outcomes)) {
      if (!is_test)
        std::erase_if(leakage->metrics, [](const Metric& one) { return one.key == "coverage"; });
      result.leakage.push_back(std::move(*leakage));
    }
    if (split != measured) continue;

    if (!outcomes.evaluation && !task.format.is_class_index) {
      const Assessment found = task.assess(outcomes.predictions, outcomes.answers);
      outcomes.metrics = {found.accuracy, found.nll, found.r2};
      outcomes.evaluation = {result.device, split, samples.indices.size(), found, found};
    }
    result.evaluation = std::move(outcomes.evaluation);
    if (result.evaluation && !is_test) hide_fitted_metrics(task.training, *result.evaluation);
    if (is_test) result.test = outcomes.metrics;
    if (!result.epochs.empty())
      result.summary =
          task.training.summary(samples, outcomes.right, split, result, model, options);
  }
}

void measure_with_passes(const ModelState& model, const Partition& partition,
                         const TrainOptions& options, TrainResult& result) {
  const auto measured_with = [&](int mc_samples) {
    TrainResult measured = result;
    measure(
        model, partition, options,
        [&](Split split, const Selection& samples) {
          return outcomes_of(model, *partition.data, split, samples,
                             for_testing(options, mc_samples));
        },
        measured);
    return measured;
  };
  if (!model.members.empty() || model.architecture.per_pixel) result = measured_with(0);
  if (!model.gets_mc_dropout_by_default()) return;
  TrainResult sampled = measured_with(usual_mc_samples);
  result.mc_dropout = std::move(sampled.evaluation);
  result.summary = sampled.summary;
  result.leakage = std::move(sampled.leakage);
}

PredictOptions for_testing(const TrainOptions& options, std::optional<int> mc_samples) {
  return {.mc_samples = mc_samples,
          .seed = options.seed,
          .batch_size = given_or_default(options).batch_size,
          .device = options.device,
          .should_stop = options.should_stop};
}

}  // namespace convlet
