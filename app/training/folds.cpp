#include "app/training/folds.h"

#include <cmath>

#include "app/model/table_scales.h"
#include "app/tasks/fitting.h"
#include "app/tasks/registry.h"
#include "app/training/loop.h"
#include "app/training/measure.h"
#include "app/training/out_of_fold.h"
#include "app/training/temperature.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

void add_to(Spread& spread, double value) {
  spread.values.push_back(value);
  const auto count = static_cast<double>(spread.values.size());
  spread.mean += (value - spread.mean) / count;
  double squares = 0;
  for (const double one : spread.values) squares += (one - spread.mean) * (one - spread.mean);
  spread.standard_deviation = std::sqrt(squares / std::max(count - 1, 1.0));
}

FoldMetrics metrics_of(std::span<const JudgedFold> folds) {
  FoldMetrics metrics;
  for (const JudgedFold& fold : folds) {
    const std::vector<Metric> found = fold.assessment().headline;
    metrics.metrics.resize(found.size());
    for (std::size_t i = 0; i < found.size(); ++i) {
      auto& [metric, spread] = metrics.metrics[i];
      add_to(spread, found[i].value);
      metric = found[i];
      metric.value = spread.mean;
    }
  }
  return metrics;
}

}  // namespace

JudgedFold JudgedFold::joined(std::span<const JudgedFold> folds, const JudgedFold* left_out) {
  JudgedFold all;
  for (const JudgedFold& fold : folds) {
    if (&fold == left_out) continue;
    all.objective = fold.objective;
    std::ranges::copy(fold.images, std::back_inserter(all.images));
    std::ranges::copy(fold.answers.labels, std::back_inserter(all.answers.labels));
    std::ranges::copy(fold.answers.values, std::back_inserter(all.answers.values));
    std::ranges::copy(fold.predictions, std::back_inserter(all.predictions));
  }
  return all;
}

Assessment JudgedFold::assessment() const {
  return task_of(objective).assess(predictions, answers);
}

double JudgedFold::loss() const { return task_of(objective).training.search_loss(assessment()); }

DeviceInfo cross_validate(const ModelState& model, const Dataset::Impl& data,
                          const Partition& partition, const TrainOptions& options, int used,
                          const FoldVisitor& visit) {
  const Selection& unseen = partition.unseen_training;
  if (unseen.size() == 0 && partition.training.size() > 0)
    fail(ErrorKind::option,
         "the starting model was trained on all of {}, so no fold would be unseen; leave out {} or "
         "{}",
         data.name, option("folds"), option("weights"));
  if (const int clusters = ClusterSizes(unseen).count; clusters < options.folds)
    fail_option(
        "folds", "{} has {} {}{}, too few for {} folds; lower {}", data.name, clusters,
        clusters < unseen.size() ? "groups" : fmt::format("labelled {}", data.samples_are()),
        unseen.size() < partition.training.size() ? " that the starting weights were not trained on"
                                                  : "",
        options.folds, option("folds"));
  TrainOptions recipe = options;
  recipe.checkpoint = {};
  recipe.callbacks = {};
  recipe.summarize_features = false;
  recipe.early_stopping = 0;
  recipe.fit_temperature = false;
  const RunExtras shared{std::make_shared<std::optional<Splits>>()};
  const std::vector<Selection> folds = cut_into_folds(unseen, options.folds, options.seed);
  DeviceInfo device;
  for (const Selection& fold : std::span(folds).first(used)) {
    const Selection rest = partition.training.where(
        [&](int i) { return !std::ranges::binary_search(fold.indices, i); });
    ModelState trained = model;
    trained.members.clear();
    fit_scales(trained, data, rest);
    const TrainResult result =
        run_epochs(trained, data, Partition::training_only(data, rest), recipe, shared);
    if (result.interrupted) fail(ErrorKind::interrupted, "interrupted");
    device = result.device;

    Sampler sampler({&trained}, for_testing(options, std::nullopt));
    visit({fold.indices, answers_for(trained, data, fold), sampler.predict(fold.feed()).predictions,
           model.kind()},
          sampler);
  }
  return device;
}

std::vector<JudgedFold> judge_folds(const ModelState& model, const Dataset::Impl& data,
                                    const Partition& partition, const TrainOptions& options,
                                    int used) {
  std::vector<JudgedFold> all;
  cross_validate(model, data, partition, options, used,
                 [&](const JudgedFold& fold, Sampler&) { all.push_back(fold); });
  return all;
}

MeasuredFolds measure_folds(const ModelState& model, const Dataset::Impl& data,
                            const Partition& partition, const TrainOptions& options,
                            double temperature) {
  const Task& task = model.task();
  const bool are_asked_for = options.folds > 0;
  if (!are_asked_for && !task.training.needs_folds(partition, options)) return {};
  TrainOptions folding = options;
  if (!are_asked_for) folding.folds = usual_folds;
  std::vector<JudgedFold> folds;
  OutOfFoldCollector collector(model, partition);
  cross_validate(
      model, data, partition, folding, folding.folds,
      [&](const JudgedFold& fold, Sampler& sampler) {
        folds.push_back(fold);
        collector.add(fold, sampler);
        const Metric first = fold.assessment().headline[0];
        if (are_asked_for)
          options.callbacks.note(fmt::format("fold {}/{}: {}{} of {} {}", folds.size(),
                                             options.folds, first.is_share ? "" : first.title + " ",
                                             first.text(), fold.images.size(), data.samples_are()));
      });

  MeasuredFolds measured;
  if (options.fit_temperature) {
    const JudgedFold all = JudgedFold::joined(folds);
    measured.temperature = temperature =
        temperature_for(model, all.predictions, all.answers, options.label_smoothing.value_or(0));
  }
  for (JudgedFold& fold : folds) {
    std::ranges::copy(fold.images, std::back_inserter(measured.images));
    for (std::size_t i = 0; i < fold.answers.labels.size(); ++i)
      measured.right.push_back(fold.predictions[i].class_index == fold.answers.labels[i] ? 1 : 0);
    for (Prediction& prediction : fold.predictions)
      task.calibration.apply({.temperature = temperature}, prediction);
  }
  task.training.fit_to_folds(folds, partition.unseen_training, measured);
  measured.fitted.out_of_fold = collector.finish(task, temperature, measured.fitted);
  if (are_asked_for) measured.metrics = metrics_of(folds);
  return measured;
}

}  // namespace convlet
