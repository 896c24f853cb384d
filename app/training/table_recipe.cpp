// The default hyperparameters for a table.
#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "app/training/checkpoint.h"
#include "app/training/folds.h"
#include "app/training/plan.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

/// A table is often small and its network cheap, so this counts steps and not epochs.
struct Candidate {
  int steps;
  double weight_decay;
};

/// From the strongest regularization, for few noisy rows, to the weakest, for clean data.
constexpr std::array<Candidate, 7> candidates{
    {{400, 20}, {400, 12}, {400, 7}, {500, 4}, {700, 2}, {1500, 0.5}, {4000, 0.01}}};
constexpr Candidate for_too_few_rows = candidates[4];

/// With more rows, steps are multiplied by this and the weight decay is divided by it.
double size_factor(const Partition& partition) {
  return std::max(std::sqrt(partition.training.size() / 2000.0), 1.0);
}

int epochs_for(double steps, int rows, const TrainOptions& options) {
  const int batch_size = std::min(given_or_default(options).batch_size, 128);
  const int steps_per_epoch = divide_up(std::max(rows, 1), batch_size);
  return std::clamp(static_cast<int>(std::lround(steps / steps_per_epoch)), 1, 2000);
}

TrainOptions with_candidate(Candidate candidate, double factor, int rows, TrainOptions options) {
  options.epochs = epochs_for(candidate.steps * factor, rows, options);
  options.weight_decay = std::round(1000 * candidate.weight_decay / factor) / 1000;
  return options;
}

/// Each trial is as long as the run would be, since a short one does not show overfitting.
Candidate best_in_trials(const ModelState& model, const Partition& partition, TrainOptions trial) {
  trial.folds = std::min(ClusterSizes(partition.unseen_training).count, usual_folds);
  if (partition.training.size() < 20 || trial.folds < 2) return for_too_few_rows;
  // These steps are shorter than a GPU's launch overhead.
  if (trial.device.name != "reference") trial.device.name = "cpu";
  const int rows_in_fold = std::max(partition.training.size() / trial.folds, 1);
  const int rows = partition.training.size() - rows_in_fold;

  Candidate best = candidates.front();
  std::vector<JudgedFold> of_best;
  for (const Candidate& candidate : candidates) {
    const int used = std::min(
        {trial.folds, divide_up(2000, rows_in_fold), candidates.back().steps / candidate.steps});
    std::vector<JudgedFold> folds =
        judge_folds(model, *partition.data, partition,
                    with_candidate(candidate, size_factor(partition), rows, trial), used);
    const double loss = JudgedFold::joined(folds).loss();
    const double least =
        of_best.empty() ? INFINITY : JudgedFold::joined(std::span(of_best).first(used)).loss();
    if (loss > 1.05 * least) break;  // and the later ones would overfit more
    if (of_best.empty() || loss < 0.995 * least) best = candidate, of_best = std::move(folds);
  }
  return best;
}

}  // namespace

TrainOptions table_recipe(const ModelState& model, const Partition& partition, TrainOptions asked) {
  if (asked.epochs) return asked;
  const int rows = partition.training.size();
  const double factor = size_factor(partition);
  const TrainPlan given = given_or_default(asked);
  const bool is_usual = given.optimizer == Optimizer::adamw &&
                        given.schedule == Schedule::one_cycle &&
                        !model.has_learnt(model.shape_graph.weights);
  if (is_usual) asked.learning_rate = asked.learning_rate.value_or(0.01);

  // A resumed run keeps its plan. On another machine, rounding could change the best trial.
  if (const std::optional<StoredRun> resumed = run_to_resume(asked.checkpoint)) {
    asked.epochs = resumed->plan.epochs;
    if (is_usual && !asked.weight_decay) asked.weight_decay = resumed->plan.weight_decay;
    return asked;
  }
  if (!is_usual || asked.weight_decay) {
    asked.epochs = epochs_for(candidates.back().steps * factor, rows, asked);
    return asked;
  }
  asked = with_candidate(best_in_trials(model, partition, asked), factor, rows, asked);
  asked.callbacks.note(fmt::format("{} and {} suit the training rows",
                                   option("epochs", asked.epochs.value_or(0)),
                                   option("weight_decay", asked.weight_decay.value_or(0))));
  return asked;
}

}  // namespace convlet
