#include "app/training/train.h"

#include "app/files/earlier_model.h"
#include "app/model/table_scales.h"
#include "app/model_file/model_file.h"
#include "app/options/check.h"
#include "app/tasks/fitting.h"
#include "app/training/folds.h"
#include "app/training/head.h"
#include "app/training/loop.h"
#include "app/training/measure.h"
#include "app/training/members.h"
#include "app/training/plan.h"
#include "app/training/scratch_recipe.h"
#include "app/training/temperature.h"
#include "runtime/engine/sharing.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

void check_can_train(const ModelState& model, const Dataset::Impl& data,
                     const TrainOptions& options) {
  check_options(options);
  if (data.is_table() && options.augments())
    fail(ErrorKind::option, "{} is a table, and {} is for images; leave it out", data.name,
         option("augmentation"));
  model.check_shape(data);
  if (options.recipe != Recipe::balanced && !options.chooses_recipe && !options.head_first)
    options.callbacks.warn(
        fmt::format("{} changes nothing for a model that is given, a table, or images under 8 "
                    "pixels on a side; use {}",
                    option("recipe"), option("epochs")));
  if (options.epochs == 0) return;
  if (!data[Split::train].has_answers())
    fail("{} has no labelled training images; add those whose file or folder is named 'train'",
         data.name);
  const int ranks = ranks_in(options.device.processes);
  if (given_or_default(options).batch_size < 2 * ranks && model.shape_graph.needs_two_samples)
    fail_option(
        "batch_size",
        "a batchnorm of this model gets one value from each image, and one value has no variance; "
        "use a batch size of at least {}",
        2 * ranks);
  if (!options.checkpoint.path.empty() && leads(options.device.processes))
    check_writable(options.checkpoint.path);
}

/// Writes TrainOptions::output.
class Saver {
 public:
  Saver(const ModelState& model, const TrainOptions& options) : model_(model), options_(options) {}

  /// Saves the fitted head in case fine-tuning is interrupted, but never over an existing file.
  void save_unfinished() {
    std::error_code ignored;
    if (!is_writer() || std::filesystem::exists(options_.output.path, ignored)) return;
    write_model(options_.output.path, model_);
    has_written_ = true;
  }

  void save() {
    if (is_writer() && options_.output.keep_earlier && !has_written_)
      save_keeping_earlier(model_, options_.output.path, options_.callbacks.on_warning);
    else if (is_writer())
      write_model(options_.output.path, model_);
    has_written_ = true;  // a run that moves to the CPU may save again
    if (options_.callbacks.on_trained) options_.callbacks.on_trained();
  }

 private:
  bool is_writer() const {
    return !options_.output.path.empty() && leads(options_.device.processes);
  }

  const ModelState& model_;
  const TrainOptions& options_;
  bool has_written_ = false;
};

/// One network or an ensemble, with any folds.
TrainResult train_networks(ModelState& model, const Partition& partition,
                           const TrainOptions& options, MeasuredFolds& first_folds) {
  // Members that were trained before may have different backbones, and so cannot share features.
  const bool shares_backbone = model.members.empty();
  const SharedFeatures frozen = std::make_shared<std::optional<Splits>>();
  std::optional<BackboneFeatures> shared_features;
  const TrainOne train_one = [&](ModelState& one, const TrainOptions& recipe) {
    if (!shares_backbone) {
      *frozen = std::nullopt;
      shared_features.reset();
    }
    MeasuredFolds own_folds;
    MeasuredFolds& folds = &one == &model ? first_folds : own_folds;
    if (recipe.head_first && recipe.epochs != 0)
      return train_head_first(one, partition, recipe, shared_features, folds);
    folds = measure_folds(one, *partition.data, partition, recipe);
    return run_epochs(one, *partition.data, partition, recipe,
                      {frozen, folds.fitted, first_folds.temperature});
  };
  return options.members > 1 || !model.members.empty()
             ? train_members(model, partition, options, train_one)
             : train_one(model, options);
}

}  // namespace

TrainResult train(ModelState& model, const Dataset::Impl& data, const TrainOptions& asked) {
  check_can_train(model, data, asked);
  if (Preparation& preparation = model.preparation; !preparation.pixels) {
    preparation.pixels = data.pixels;
    preparation.table = data.table;
    preparation.resample = data.resample;
  }
  if (!model.preparation.masks) model.preparation.masks = data.masks;
  TrainOptions options = asked;
  if (asked.folds > 0) options.validation_split = 0;
  // Save the model before its test, unless something changes it after the training loop.
  const bool is_saved_by_its_run = asked.members == 1 && model.members.empty() &&
                                   !asked.head_first && !model.task().training.has_final_fit();
  Saver saver(model, asked);
  options.callbacks.on_trained = [&] {
    if (is_saved_by_its_run) saver.save();
    if (asked.head_first) saver.save_unfinished();
  };

  TrainResult result;
  try {
    const Partition partition = partition_for(model, data, options);
    // A checkpoint from an older release resumes with the normalization that it stored.
    if (partition.has_old_hold_out && std::exchange(model.has_provisional_scales, false))
      model.normalization = ModelFile(options.checkpoint.path).model().normalization;
    fit_scales(model, data, partition.training);
    if (model.is_table()) options = table_recipe(model, partition, options);
    if (options.chooses_recipe) {
      options = scratch_recipe(model, partition, options);
      asked.callbacks.note("the recipe is " + recipe_as_flags(model, partition, options));
    } else {
      model.task().training.choose_options(model, partition, options);
    }
    if (options.fit_temperature) check_can_fit_temperature(model, partition, options.folds);
    MeasuredFolds folds;
    result = train_networks(model, partition, options, folds);
    result.folds = folds.metrics;
    if (result.finished && !is_saved_by_its_run) {
      model.task().training.finish(model, partition, options);
      saver.save();
    }
    if (result.interrupted) return result;

    measure_with_passes(model, partition, options, result);
    // The folds' results do not apply to an ensemble, or to a model that was fine-tuned afterwards.
    if (!result.summary && !folds.right.empty() && !model.fitted.out_of_fold.samples.empty())
      result.summary = model.task().training.summary(
          partition.training.with(folds.images), folds.right, Split::train, result, model, options);
    for (const Leakage& leakage : result.leakage)
      asked.callbacks.warn(leakage_warning(data, leakage));
    if (const std::string text = model.task().training.warning(model, partition, folds, result);
        !text.empty())
      asked.callbacks.warn(text);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::interrupted) throw;
    result.interrupted = true;
  }
  return result;
}

}  // namespace convlet
