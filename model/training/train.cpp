// The loop over epochs: when to keep weights, when to write a checkpoint, and when to stop.
#include "convlet/train.h"

#include <fmt/ranges.h>

#include <cmath>

#include "data/augment.h"
#include "model/training/run.h"
#include "model/training/settings.h"
#include "runtime/system/fail.h"
#include "runtime/system/stopwatch.h"

namespace convlet {
namespace {

void check_can_train(const Model& model, const Dataset& data, const TrainOptions& options) {
  if (options.epochs.value_or(0) < 0) fail("the number of epochs cannot be {}", *options.epochs);
  if (!(options.validation_split >= 0 && options.validation_split < 1))
    fail("the validation split is a share from 0 to below 1, not {}", options.validation_split);
  if (!(options.label_smoothing >= 0 && options.label_smoothing < 1))
    fail("label smoothing is a share from 0 to below 1, not {}", options.label_smoothing);
  check(options.augmentation);
  if (options.resume && options.checkpoint.empty()) fail("resuming needs the path of a checkpoint");
  if (options.epochs == 0) return;
  if (data.labels(Split::train).empty())
    fail("{} has no labelled training images; add those whose file or folder is named 'train'",
         data.impl().name);
  const int ranks = ranks_in(options.device.team);
  if (options.batch_size > 0 && options.batch_size < 2 * ranks &&
      model.impl().outline.needs_two_samples)
    fail(
        "a batchnorm of this model gets one value from each image, and one value has no variance; "
        "use a batch size of at least {}",
        2 * ranks);
  if (!options.checkpoint.empty() && leads(options.device.team)) check_writable(options.checkpoint);
}

class Loop {
 public:
  Loop(Model::Impl& model, const Dataset::Impl& data, const TrainOptions& options)
      : model_(model),
        data_(data),
        options_(options),
        open_(open_device(options.device)),
        run_(model, data, options, open_) {
    if (options.early_stopping > 0 && run_.split().validation.size() == 0)
      fail("early stopping needs validation images, and there are none; raise --validation-split");
    position().finished = run_.epochs() == 0;
    const bool own_split = !data[Split::validation].labels.empty();
    if (!position().finished &&
        model.trained_on.match_any(
            {&data[own_split ? Split::validation : Split::train], run_.split().validation.indices}))
      warn(
          "these weights were trained on some of the validation images, which flatters them; use "
          "the data, --seed and --validation-split of that run");
    if (ranks_in(team()) > 1 && model.outline.has_batchnorm && !position().finished &&
        !options.device.split_batchnorm)
      warn(
          "batch norm sees only its own rank's share of each batch, so the result differs from one "
          "process's; accept that with --split-batchnorm");
    if (!options.checkpoint.empty() && !position().finished) open_checkpoint();
    if (team() != nullptr) check_ranks_start_alike();
  }

  TrainResult run() {
    if (options_.on_start)
      options_.on_start({open_.info, run_.split().training.indices.size(),
                         run_.split().validation.indices.size(), run_.recipe().peak_rate,
                         run_.epochs(), position().epochs,
                         static_cast<std::size_t>(position().partial.images)});
    bool interrupted = false;
    while (!position().finished && !interrupted) {
      const bool more = run_.step();
      if (options_.on_step) options_.on_step(run_.progress());
      if (!more) end_epoch();
      interrupted = !position().finished &&
                    run_.agree_to_stop(options_.should_stop && options_.should_stop());
      if (more && (interrupted || since_saved_.seconds() >= options_.checkpoint_seconds)) save();
    }
    if (!interrupted && model_.trained_on.match_any(Selection::all(data_[Split::test])))
      warn("the model was trained on some of the test images, so the test figures flatter it");
    return {open_.info, position().epochs,     interrupted ? std::nullopt : run_.test(),
            {},         position().kept_epoch, interrupted};
  }

 private:
  Position& position() { return run_.position; }
  Team* team() const { return options_.device.team; }

  void open_checkpoint() {
    checkpoint_.emplace(options_.checkpoint, settings_of(model_, data_, options_, run_),
                        plan_signature(run_.engine().fit, open_.info), run_.recipe());
    const auto warn_of = [this](const std::string& message) {
      if (leads(team())) warn(message);  // the checkpoint knows only that rank's plan
    };
    if (options_.resume)
      position() = checkpoint_->resume(model_, run_.engine().memory, warn_of);
    else if (leads(team()))
      checkpoint_->make_way(warn_of);
  }

  /// No weights are ever sent: the ranks start alike, and make the same updates.
  void check_ranks_start_alike() {
    require_same(team(),
                 fmt::format("{} {}", settings_of(model_, data_, options_, run_),
                             data_[Split::test].images.checksum()),
                 "the data, the model or the recipe");
    require_same(team(), fmt::format("{} {}", position().epochs.size(), position().partial.images),
                 "the checkpoint");
    require_same(team(), as_text(model_.values.parameters), "the weights");
  }

  void end_epoch() {
    const EpochResult done = run_.end_epoch();
    const int patience = options_.early_stopping;
    const int kept = position().kept_epoch;
    if (patience <= 0 || kept < 1 ||
        done.validation->nll < position().epochs.at(kept - 1).validation.value().nll)
      run_.keep_weights();
    if (done.epoch == 1) note_new_training();
    model_.history.push_back({{done.accuracy, done.loss}, done.validation});
    position().finished = done.epoch >= run_.epochs() ||
                          (patience > 0 && done.epoch - position().kept_epoch >= patience);
    save();
    if (options_.on_epoch) options_.on_epoch(done);
    warn_if_loading_bounds(done);
  }

  /// Once the weights have changed, the images are no longer unseen and a calibration is void.
  void note_new_training() {
    const double share = data_[Split::validation].labels.empty() ? options_.validation_split : 0;
    model_.hold_out = {share, options_.seed, data_[Split::train].images.checksum()};
    model_.trained_on.add({&data_[Split::train], run_.split().training.indices});
    model_.calibration.reset();
  }

  void save() {
    if (!checkpoint_ || !leads(team())) return;
    Position::Partial& partial = position().partial;
    if (partial.images > 0) run_.engine().memory.read(Region::results, partial.on_device);
    // Such a step is about to be reported, and the last checkpoint is worth more.
    if (std::isfinite(partial.on_device[0]))
      checkpoint_->save(model_, position(), run_.engine().memory);
    since_saved_ = {};
  }

  void warn_if_loading_bounds(const EpochResult& epoch) {
    loading_seconds_ += epoch.loading_seconds;
    seconds_ += epoch.seconds;
    if (warned_ || seconds_ < 1 || loading_seconds_ < seconds_ / 3) return;
    warned_ = true;
    warn(fmt::format(
        "loading, not compute, bounds this run: {:.0f}% of its time goes on waiting for images; {}",
        100 * loading_seconds_ / seconds_,
        options_.augmentation != Augmentation{} ? "augment less, or use more --threads"
        : data_[Split::train].images.on_disk()
            ? "they are read from the cache folder, so a faster disk or more memory would help"
            : "a larger model would cost little more"));
  }

  void warn(const std::string& message) const {
    if (options_.on_warning) options_.on_warning(message);
  }

  Model::Impl& model_;
  const Dataset::Impl& data_;
  const TrainOptions& options_;
  OpenDevice open_;
  Run run_;
  std::optional<Checkpoint> checkpoint_;
  Stopwatch since_saved_;
  double seconds_ = 0;
  double loading_seconds_ = 0;
  bool warned_ = false;
};

}  // namespace

TrainResult train(Model& model, const Dataset& data, const TrainOptions& options) try {
  check_can_train(model, data, options);
  TrainResult result = Loop(model.impl(), data.impl(), options).run();

  const bool validated = !result.epochs.empty() && result.epochs.back().validation;
  if (model.needs_mc_dropout() && !result.interrupted && (result.test || validated))
    result.mc_dropout =
        model.evaluate(data, {.mc_samples = 50,
                              .seed = options.seed,
                              .batch_size = options.batch_size,
                              .device = options.device,
                              .split = result.test ? Split::test : Split::validation});
  return result;
} catch (const DeviceError& error) {
  fail_while_running(error);
}

}  // namespace convlet
