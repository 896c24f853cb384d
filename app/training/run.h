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
  double own_loss = 0;  // with the run's class weights and label smoothing
};

/// The steps of one call of train(): its plans, its memory and its place in the schedule.
class Run {
 public:
  /// Of the options it uses none of the hyperparameters, which are the plan's.
  Run(ModelState& model, const Dataset::Impl& data, const Partition& partition,
      const TrainPlan& plan, const TrainOptions& options, OpenDevice& open,
      SharedFeatures features = {});

  const UpdateRule& update_rule() const { return update_rule_; }
  /// Of the images, or of their features.
  const Partition& partition() const { return partition_; }
  Engine& engine() { return engine_; }
  const Targets& targets() const { return *targets_; }

  /// Trains on the next batch. False if that was the epoch's last.
  bool step();
  TrainProgress progress() const;
  /// Alone, that is `wished`. A process group stops a step after any of its ranks has wished to.
  bool agree_to_stop(bool wished) { return exchange_ ? exchange_->agree_to_stop(wished) : wished; }
  /// Of the weights as they are now. None if there are no validation images.
  std::optional<Validation> validate();
  /// Moves on to the next epoch.
  EpochResult end_epoch(const std::optional<Validation>& validation);
  /// Gives the model the weights as they are now, if they are finite.
  void keep_weights();

  // These are of the model's weights. No step may follow.
  void summarize_features();
  /// Of the partition's validation or test samples.
  Outcomes outcomes_of(const Selection& samples, const std::function<bool()>& should_stop = {});

  Position position;

 private:
  int epoch() const { return static_cast<int>(position.epochs.size()) + 1; }
  void order_images();
  /// Its images are those of order_ from `first` on.
  void train_on_batch(int first, int size);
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

  SharedFeatures features_;
  Partition partition_;
  TrainingSplit summarized_;
  Selection order_;
  int ordered_for_ = 0;  // the epoch

  Workload workload_;
  int batch_size_;  // of all ranks together
  int steps_per_epoch_;
  Engine engine_;
  Loader loader_;
  std::optional<Exchange> exchange_;
  bool on_host_;
  int images_at_peek_ = 0;
  double mean_loss_ = 0;
};

}  // namespace convlet
