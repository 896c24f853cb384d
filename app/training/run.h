#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "app/analysis/outcomes.h"
#include "app/model/model_state.h"
#include "app/training/checkpoint.h"
#include "app/training/features.h"
#include "app/training/loader.h"
#include "app/training/partition.h"
#include "convlet/train.h"
#include "model/steps.h"

namespace convlet {

struct Validation {
  Score score;
  double training_loss = 0;  // with the run's class weights and label smoothing
};

/// Executes the steps of one run. It owns the device's memory and the position in the schedule.
class Run {
 public:
  /// The hyperparameters come from `plan`, and the device and the callbacks from `options`.
  Run(ModelState& model, const Dataset::Impl& data, const Partition& partition,
      const TrainPlan& plan, const TrainOptions& options, OpenDevice& open,
      SharedFeatures features = {});

  const UpdateRule& update_rule() const { return update_rule_; }
  /// It refers to the cached features, if there are any.
  const Partition& partition() const { return partition_; }
  Engine& engine() { return engine_; }
  const Targets& targets() const { return *targets_; }
  int images_per_epoch() const { return order_.size(); }

  /// Trains on the next batch. False if that was the epoch's last.
  bool step();
  TrainProgress progress() const;
  /// Returns `wished` in a single process. A process group stops one step after any rank asks to.
  bool agree_to_stop(bool wished) { return exchange_ ? exchange_->agree_to_stop(wished) : wished; }
  /// Validates the current weights. None if there are no validation images.
  std::optional<Validation> validate();
  /// Moves on to the next epoch.
  EpochResult end_epoch(const std::optional<Validation>& validation);
  /// Copies the current weights to the model. Throws Diverged if they are not finite.
  void keep_weights();

  // These three load the model's weights onto the device, so no step may follow them.
  /// The temperature that suits the validation samples.
  double validation_temperature();
  void summarize_features();
  /// `samples` are the partition's validation or test samples.
  Outcomes outcomes_of(const Selection& samples, const std::function<bool()>& should_stop = {});

  Position position;

 private:
  int epoch() const { return static_cast<int>(position.epochs.size()) + 1; }
  TrainingSizes sizes_of(ProcessGroup* processes) const;
  void order_images();
  /// The batch is order_[first, first + size).
  void train_on_batch(int first, int size, bool updates = true);
  void measure_batchnorm_again();
  void fetch_totals();
  void peek_at_totals();
  /// Fills `right` for each image, if it is given.
  Validation score(const Selection& images, const std::function<bool()>& should_stop = {},
                   std::vector<float>* right = nullptr);
  std::vector<Prediction> predict(const Selection& images);
  [[noreturn]] void diverged(int epoch) const;

  ModelState& model_;
  const Dataset::Impl& data_;
  const TrainPlan plan_;
  const TrainOptions& options_;
  UpdateRule update_rule_;
  std::unique_ptr<Targets> targets_;
  std::unique_ptr<Cropper> cropper_;  // null unless the task trains on crops
  LabelledImages validation_crops_;

  SharedFeatures features_;
  Partition partition_;
  TrainingSplit summarized_;
  Selection epoch_;       // what an epoch trains on, before it is shuffled
  Selection validation_;  // what each epoch is validated on
  Selection order_;
  int ordered_for_ = 0;  // the epoch that order_ was shuffled for

  Workload workload_;
  int batch_size_;  // of all ranks together
  int steps_per_epoch_;
  Engine engine_;
  Loader loader_;
  Pixels crop_pixels_;
  std::optional<Exchange> exchange_;
  bool on_host_;
  Cores* cores_;
  int images_at_peek_ = 0;
  double mean_loss_ = 0;
};

}  // namespace convlet
