#include "app/training/loop.h"

#include <fmt/ranges.h>

#include <cmath>

#include "app/tasks/fitting.h"
#include "app/training/measure.h"
#include "app/training/plan.h"
#include "app/training/run.h"
#include "app/training/settings.h"
#include "app/training/temperature.h"
#include "runtime/system/fail.h"
#include "runtime/system/stopwatch.h"

namespace convlet {
namespace {

bool is_interrupted(const auto& work) try {
  work();
  return false;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::interrupted) throw;
  return true;
}

class Loop {
 public:
  Loop(ModelState& model, const Dataset::Impl& data, const Partition& partition,
       const TrainOptions& options, const RunExtras& extras, OpenDevice& open)
      : model_(model),
        data_(data),
        options_(options),
        plan_(resolve_plan(model, partition, options)),
        open_(open),
        run_(model, data, partition, plan_, options, open_, extras.features),
        from_folds_(extras.from_folds),
        temperature_(extras.temperature) {
    if (plan_.early_stopping > 0 && run_.partition().validation.size() == 0)
      fail(ErrorKind::option,
           "early stopping needs validation images, and there are none; raise {}",
           option("validation_split"));
    position().finished = plan_.epochs == 0;
    if (ranks_in(processes()) > 1 && model.shape_graph.has_batchnorm && !position().finished &&
        !options.device.split_batchnorm)
      warn(
          fmt::format("batch norm sees only its own rank's share of each batch, so the result "
                      "differs from one process's; accept that with {}",
                      option("split_batchnorm", true)));
  }

  /// Whether the checkpoint is of this run.
  bool has_saved() const { return has_saved_; }
  Position& position() { return run_.position; }

  TrainResult run() {
    if (!options_.checkpoint.path.empty() && !position().finished) open_checkpoint();
    if (processes() != nullptr) check_ranks_start_alike();
    if (!position().finished && position().epochs.empty() && position().partial.images == 0)
      measure_starting_point();
    if (options_.callbacks.on_start)
      options_.callbacks.on_start({open_.info, plan_, run_.partition().training.indices.size(),
                                   run_.partition().validation.indices.size(), position().epochs,
                                   static_cast<std::size_t>(position().partial.images),
                                   position().starting_point, false, 1,
                                   static_cast<std::size_t>(run_.images_per_epoch())});
    bool interrupted = false;
    while (!position().finished && !interrupted) {
      const bool more = run_.step();
      if (options_.callbacks.on_step) options_.callbacks.on_step(run_.progress());
      if (!more) end_epoch();
      interrupted = !position().finished &&
                    run_.agree_to_stop(options_.should_stop && options_.should_stop());
      if (interrupted || since_saved_.seconds() >= options_.checkpoint.seconds) save();
    }
    TrainResult result{open_.info,  position().epochs, {}, {}, position().kept_epoch,
                       interrupted, !interrupted};
    result.plan = plan_;
    result.starting_point = position().starting_point;
    if (interrupted) return result;
    if (position().kept_epoch > 0)
      fit_to_new_weights();
    else if (!position().epochs.empty())
      record_only_the_hold_out();
    run_.summarize_features();
    if (options_.callbacks.on_trained) options_.callbacks.on_trained();
    warn_if_at_chance();
    const auto outcomes_of = [&](Split split, const Selection& samples) {
      return run_.outcomes_of(samples, split == Split::test ? options_.should_stop : nullptr);
    };
    if (plan_.members == 1 && !model_.architecture.per_pixel)
      result.interrupted =
          is_interrupted([&] { measure(model_, run_.partition(), options_, outcomes_of, result); });
    return result;
  }

 private:
  ProcessGroup* processes() const { return options_.device.processes; }
  Metadata settings() const { return settings_of(plan_, model_, data_, run_.partition()); }

  void open_checkpoint() {
    Checkpoint& checkpoint = checkpoint_.emplace(options_.checkpoint.path, settings(),
                                                 kernel_signature(run_.engine().fit, open_.info),
                                                 run_.update_rule().buffers(), plan_.members);
    const auto warn_of = [this](const std::string& message) {
      if (leads(processes())) warn(message);  // the checkpoint stores only rank 0's kernels
    };
    if (options_.checkpoint.resume)
      position() = checkpoint.resume(model_, run_.engine().memory, warn_of);
    else if (leads(processes()))
      Checkpoint::clear_for_new_run(options_.checkpoint.path, warn_of);
  }

  /// Weights are never sent between ranks, so all must start from the same state.
  void check_ranks_start_alike() {
    require_same(processes(),
                 fmt::format("{} {}", settings(), data_[Split::test].images.checksum()),
                 "the data, the model or the hyperparameters");
    require_same(processes(),
                 fmt::format("{} {}", position().epochs.size(), position().partial.images),
                 "the checkpoint");
    require_same(processes(), as_text(model_.values.parameters), "the weights");
  }

  void end_epoch() {
    const std::optional<Validation> validation = run_.validate();
    const EpochResult done = run_.end_epoch(validation);
    const int patience = plan_.early_stopping;
    const double loss = validation ? loss_to_compare(*validation) : 0;
    const bool is_worse_than_start =
        position().starting_point && !plan_.keep_last && loss > position().starting_loss;
    if (!is_worse_than_start &&
        (patience <= 0 || position().kept_epoch < 1 || loss < position().kept_loss)) {
      run_.keep_weights();
      position().kept_loss = loss;
      if (!std::exchange(has_recorded_, true)) model_.record.add(run_.partition().record);
    }
    model_.history.push_back({{done.score, done.loss}, done.validation});
    position().finished = done.epoch >= plan_.epochs ||
                          (patience > 0 && done.epoch - position().kept_epoch >= patience);
    // A checkpoint holds every epoch's results, so always saving would cost O(epochs²), and a
    // table's epoch is faster than one save. There, skip it if saving would cost over 5% of the
    // time.
    if ((done.epoch <= 100 && !model_.is_table()) || position().finished ||
        since_saved_.seconds() >= 20 * seconds_to_save_)
      save();
    if (options_.callbacks.on_epoch) options_.callbacks.on_epoch(done);
    warn_if_loading_is_slow(done);
  }

  double loss_to_compare(const Validation& validation) const {
    return run_.partition().has_old_hold_out ? validation.score.loss : validation.training_loss;
  }

  /// Skips the baseline if the starting weights were never trained for this, and are at chance.
  void measure_starting_point() {
    const std::optional<Validation> start = model_.origin.empty() ? std::nullopt : run_.validate();
    if (!start || !std::isfinite(start->training_loss)) return;
    const Selection& images = run_.partition().validation;
    const double chance = run_.targets().chance(images);
    const double standard_error = std::sqrt(chance * (1 - chance) / images.size());
    if (model_.history.empty() && start->score.value <= chance + 3 * standard_error) return;
    position().starting_point = start->score;
    position().starting_loss = loss_to_compare(*start);
  }

  /// For a run that kept its starting weights, which have not seen the training samples.
  void record_only_the_hold_out() {
    SplitRecord run = run_.partition().record;
    run.trained = run.related = {};
    run.groups.trained = model_.record.groups.trained;
    run.old = model_.record.old;
    model_.record.add(run);
  }

  void fit_to_new_weights() {
    if (plan_.fit_temperature && !position().has_temperature)
      apply_temperature(model_, temperature_ ? *temperature_ : run_.validation_temperature());
    position().has_temperature = true;
    model_.fitted = from_folds_;
    const Partition& partition = run_.partition();
    const std::string warning = model_.task().training.fit_to_validation(
        model_, partition, [&] { return run_.outcomes_of(partition.validation); });
    if (!warning.empty()) warn(warning);
  }

  void save() {
    const Position::Partial& now = position().partial;
    if (!checkpoint_ || !leads(processes()) ||
        std::exchange(saved_at_, {position().epochs.size(), now.images}) ==
            std::pair(position().epochs.size(), now.images))
      return;
    const Stopwatch watch;
    Position::Partial& partial = position().partial;
    if (partial.images > 0) run_.engine().memory.read(Region::results, partial.on_device);
    // If the loss is not finite, the run is about to fail. Keep the last good checkpoint.
    if (std::isfinite(partial.on_device[0])) {
      checkpoint_.value().save(model_, position(), run_.engine().memory);
      has_saved_ = true;
    }
    since_saved_ = {};
    seconds_to_save_ = watch.seconds();
  }

  void warn_if_at_chance() {
    if (position().kept_epoch < 1) return;
    const EpochResult& kept = position().epochs.at(position().kept_epoch - 1);
    const bool validated = kept.validation && run_.partition().validation.size() >= 30;
    const Selection& images = validated ? run_.partition().validation : run_.partition().training;
    const double accuracy = validated ? kept.validation.value_or(Score{}).value : kept.score;
    const double chance = run_.targets().chance(images);
    // This test is only for classes: a rare label can be ranked well and still never exceed 0.5.
    if (!model_.task().format.is_class_index ||
        accuracy > chance + std::sqrt(chance * (1 - chance) / images.size()))
      return;
    warn(fmt::format(
        "the model is no better than chance: it gets {:.1f}% of the {} images right, "
        "and always predicting the most common class gets {:.1f}%; check the labels with "
        "`convlet data --preview`, then try more {} or another {}",
        100 * accuracy, validated ? "validation" : "training", 100 * chance, option("epochs"),
        option("learning_rate")));
  }

  void warn_if_loading_is_slow(const EpochResult& epoch) {
    loading_seconds_ += epoch.loading_seconds;
    seconds_ += epoch.seconds;
    // Do not advise less augmentation in a run that follows a recipe.
    if (warned_ || model_.is_table() || (options_.chooses_recipe && plan_.augments()) ||
        seconds_ < 1 || loading_seconds_ < seconds_ / 3)
      return;
    warned_ = true;
    warn(fmt::format(
        "data loading is the bottleneck: {:.0f}% of the time is spent waiting for images; {}",
        100 * loading_seconds_ / seconds_,
        plan_.augments() ? "augment less, or use more " + option("threads").text()
        : data_[Split::train].images.on_disk()
            ? "they are read from the cache folder, so a faster disk or more memory would help"
            : "a larger model would cost little more"));
  }

  void warn(const std::string& message) const { options_.callbacks.warn(message); }

  ModelState& model_;
  const Dataset::Impl& data_;
  const TrainOptions& options_;
  const TrainPlan plan_;
  OpenDevice& open_;
  Run run_;
  const Fitted& from_folds_;
  std::optional<double> temperature_;
  std::optional<Checkpoint> checkpoint_;
  Stopwatch since_saved_;
  std::pair<std::size_t, int> saved_at_;  // epochs, and images of the next
  double seconds_to_save_ = 0;
  double seconds_ = 0;
  double loading_seconds_ = 0;
  bool warned_ = false;
  bool has_recorded_ = false;
  bool has_saved_ = false;
};

/// If the GPU fails, the CPU goes on from the checkpoint, or starts again if there is none. If it
/// fails after the last epoch, the CPU only repeats what follows that.
TrainResult run_with_cpu_fallback(ModelState& model, const Dataset::Impl& data,
                                  const Partition& partition, TrainOptions options,
                                  const RunExtras& extras) {
  OpenDevice open = open_device_for_jobs(options.device);
  std::optional<ModelState> at_start;
  std::optional<Position> finished;
  std::optional<Loop> loop;
  try {
    loop.emplace(model, data, partition, options, extras, open);
    if (open.chooses_by_job && !open.device->is_host()) at_start = model;
    return loop->run();
  } catch (const DeviceError& error) {
    if (loop && loop->has_saved()) options.checkpoint.resume = true;
    if (loop && loop->position().finished) finished = loop->position();
    loop.reset();
    open.continue_on_cpu(error);
  }
  options.callbacks.warn(fmt::format("training {} on the CPU, because {}",
                                     finished                    ? "finishes"
                                     : options.checkpoint.resume ? "goes on from its checkpoint"
                                                                 : "starts again",
                                     open.info.reason));
  if (at_start && !finished) model = std::move(*at_start);
  loop.emplace(model, data, partition, options, extras, open);
  if (finished) loop->position() = std::move(*finished);
  return loop->run();
}

}  // namespace

TrainResult run_epochs(ModelState& model, const Dataset::Impl& data, const Partition& partition,
                       const TrainOptions& options, const RunExtras& extras) {
  TrainResult result;
  if (is_interrupted(
          [&] { result = run_with_cpu_fallback(model, data, partition, options, extras); }))
    result.interrupted = true;
  return result;
}

}  // namespace convlet
