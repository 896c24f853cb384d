#include "model/training/table_recipe.h"

#include <algorithm>
#include <cmath>

#include "model/training/checkpoint.h"
#include "model/training/folds.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

// A table is often small and its network cheap, so both count steps and not epochs.
constexpr int steps_of_training = 4000;
constexpr int steps_of_a_trial = 600;
/// So many rows are not learnt by heart in those steps.
constexpr int most_rows_for_trials = 20'000;

int epochs_for(int steps, int rows, int batch_size) {
  return steps / divide_up(std::max(rows, 1), std::clamp(batch_size, 1, 128));
}

/// Clean data needs next to none, and a few hundred noisy rows are learnt by heart without much.
double choose_weight_decay(const ModelState& model, const Partition& partition,
                           TrainOptions trial) {
  const Selection& rows = partition.training;
  trial.folds = usual_folds;
  trial.epochs = std::max(epochs_for(steps_of_a_trial, rows.size() * 4 / 5, trial.batch_size), 1);
  // A step takes less time than a GPU does to start one.
  if (trial.device.name != "reference") trial.device.name = "cpu";

  double best = 0;
  double least_loss = INFINITY;
  for (const double decay : {0.01, 1.0, 3.0, 8.0}) {
    trial.weight_decay = decay;
    const JudgedFold all =
        judge_folds(model, *partition.data, partition, trial, rows.size() < 2000 ? 2 : 1);
    // A smaller gain may be luck, and the whole run has more to lose by decay than a trial has.
    if (all.loss() > least_loss - 0.005) break;
    least_loss = all.loss();
    best = decay;
  }
  return best;
}

}  // namespace

TrainOptions table_recipe(const ModelState& model, const Partition& partition, TrainOptions asked) {
  if (asked.epochs) return asked;
  const Selection& rows = partition.training;
  asked.epochs = std::clamp(epochs_for(steps_of_training, rows.size(), asked.batch_size), 10, 2000);
  if (asked.optimizer != Optimizer::adamw || asked.schedule != Schedule::one_cycle ||
      model.has_learnt(model.outline.weights))
    return asked;
  asked.learning_rate = asked.learning_rate.value_or(0.01);

  // A run goes on as it began, even where rounding would choose otherwise.
  if (!asked.weight_decay && asked.resume)
    asked.weight_decay =
        parse_number<double>(Checkpoint::stored_setting(asked.checkpoint, "--weight-decay"));
  if (asked.weight_decay || rows.size() < 20 || rows.size() > most_rows_for_trials ||
      ClusterSizes(partition.unseen_training).count < usual_folds)
    return asked;
  asked.weight_decay = choose_weight_decay(model, partition, asked);
  if (asked.on_note)
    asked.on_note(fmt::format("in short trials on the training rows, {} did best",
                              option("weight_decay", *asked.weight_decay)));
  return asked;
}

}  // namespace convlet
