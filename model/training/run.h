#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "model/training/checkpoint.h"
#include "model/training/features.h"
#include "model/training/loader.h"
#include "model/training/steps.h"
#include "model/training/summary.h"

namespace convlet {

/// The steps of one call of train(): its plans, its memory and its place in the schedule.
class Run {
 public:
  Run(ModelState& model, const Dataset::Impl& data, const TrainOptions& options,
      const Recipe& recipe, OpenDevice& open, SharedFeatures features = {});

  int epochs() const { return epochs_; }
  const Recipe& recipe() const { return recipe_; }
  /// Of the images, or of their features.
  const TrainingSplit& split() const { return split_; }
  Engine& engine() { return engine_; }
  const Targets& targets() const { return *targets_; }

  /// Trains on the next batch. False if that was the epoch's last.
  bool step();
  TrainProgress progress() const;
  /// Alone, that is `wished`. A team stops a step after any of its ranks has wished to.
  bool agree_to_stop(bool wished) { return exchange_ ? exchange_->agree_to_stop(wished) : wished; }
  /// Validates, and moves on to the next epoch.
  EpochResult end_epoch();
  /// Gives the model the weights as they are now, if they are finite.
  void keep_weights();
  /// Of the weights as they are now.
  std::optional<Metrics> validate() { return score(split_.validation); }

  // These are of the model's weights. No step may follow.
  void summarize_features();
  /// For regression, on the validation samples.
  void correct_noise();
  /// Fills the result's `test`, and its `summary` or `evaluation`.
  void test(TrainResult& result);

  Position position;

 private:
  int epoch() const { return static_cast<int>(position.epochs.size()) + 1; }
  void order_images();
  /// Its images are those of order_ from `first` on.
  void train_on_batch(int first, int size);
  void fetch_totals();
  void peek_at_totals();
  std::optional<Metrics> score(const Selection& images,
                               const std::function<bool()>& should_stop = {},
                               ClassTally* tally = nullptr);
  std::vector<Prediction> predict(const Selection& images);
  [[noreturn]] void diverged(int epoch) const;

  ModelState& model_;
  const Dataset::Impl& data_;
  const TrainOptions& options_;
  Recipe recipe_;
  std::unique_ptr<Targets> targets_;

  SharedFeatures features_;
  TrainingSplit split_;
  Selection test_;
  TrainingSplit summarized_;
  Selection order_;
  int ordered_for_ = 0;  // the epoch

  Workload workload_;
  int batch_size_;  // of all ranks together
  int steps_per_epoch_;
  int epochs_;
  Engine engine_;
  Loader loader_;
  std::optional<Exchange> exchange_;
  bool on_host_;
  int images_at_peek_ = 0;
  double mean_loss_ = 0;
};

}  // namespace convlet
