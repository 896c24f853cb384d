#include "app/training/plan.h"

#include <algorithm>

#include "app/training/checkpoint.h"
#include "model/batches.h"

namespace convlet {
namespace {

/// Aims for 1,000 steps, so that a small data set gets more epochs.
int default_epochs(int samples, int batch_size) {
  const int steps_per_epoch = divide_up(samples, usable_batch_size(batch_size, samples));
  return std::clamp(1000 / std::max(steps_per_epoch, 1), 10, 30);
}

/// Lower for a backbone that has been trained before and is not frozen.
double default_learning_rate(const ModelState& model, const TrainOptions& options) {
  const TrainPlan plan = given_or_default(options);
  const OptimizerOptions optimizer{.optimizer = plan.optimizer, .schedule = plan.schedule};
  const double usual = UpdateRule(optimizer).peak_rate;
  const double fine_tuning = UpdateRule(optimizer, true).peak_rate;
  const auto backbone = std::span(model.shape_graph.weights)
                            .first(std::max<std::size_t>(model.shape_graph.backbone_weights, 1));
  if (model.origin.empty() || std::ranges::all_of(backbone, &Weight::frozen)) return usual;
  const std::optional<StoredRun> resumed = run_to_resume(options.checkpoint);
  const bool began_as_fine_tuning = resumed && resumed->plan.learning_rate == fine_tuning;
  return began_as_fine_tuning || !model.record.trained.empty() ||
                 !model.record.old.trained.hashes.empty() || model.has_learnt(backbone)
             ? fine_tuning
             : usual;
}

}  // namespace

TrainPlan given_or_default(const TrainOptions& options) {
  TrainPlan plan;
#define CONVLET_COPY(type, field, ...) plan.field = options.field
#define CONVLET_COPY_IF_SET(type, field, ...) plan.field = options.field.value_or(plan.field)
  CONVLET_HYPERPARAMETERS(CONVLET_COPY, CONVLET_COPY_IF_SET);
#undef CONVLET_COPY
#undef CONVLET_COPY_IF_SET
  return plan;
}

TrainPlan resolve_plan(const ModelState& model, const Partition& partition,
                       const TrainOptions& options) {
  TrainPlan plan = given_or_default(options);
  plan.model = model.shape_graph.full_text;
  plan.freeze = model.architecture.frozen;
  if (!options.epochs) plan.epochs = default_epochs(partition.training.size(), plan.batch_size);
  if (!options.learning_rate) plan.learning_rate = default_learning_rate(model, options);
  if (!options.weight_decay)
    plan.weight_decay = UpdateRule({.optimizer = plan.optimizer}).weight_decay;
  if ((*partition.data)[Split::validation].has_answers()) plan.validation_split = 0;
  return plan;
}

UpdateRule update_rule_of(const TrainPlan& plan) {
  return UpdateRule({plan.optimizer, plan.learning_rate, plan.momentum, plan.weight_decay,
                     plan.schedule, plan.seed});
}

}  // namespace convlet
