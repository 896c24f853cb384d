#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "training/steps.h"

namespace convlet {

/// One call of train(): its plans, its memory and its place in the schedule.
class Run {
 public:
  Run(Model::Impl& model, const Dataset::Impl& data, const TrainOptions& options, OpenDevice& open);

  int epochs() const { return epochs_; }
  TrainStart start(const DeviceInfo& device) const;

  /// The model takes the new weights only if they, and the losses they give, are finite.
  EpochResult run_epoch(int epoch);
  std::optional<Metrics> test();

 private:
  Metrics train_on_every_batch(int epoch);
  /// Its images are those of order_ from `first` on.
  void train_on_batch(int first, int size);
  void load_piece(int first, int size);
  std::optional<Metrics> score(const Selection& images);
  [[noreturn]] void diverged(int epoch) const;

  Model::Impl& model_;
  const TrainOptions& options_;
  Recipe recipe_;
  TrainingSplit split_;
  Selection order_;  // this epoch's
  Selection test_;
  Feed feed_;
  std::vector<int> class_of_;  // the model's index for each class of the data
  Workload workload_;
  int steps_per_epoch_;
  int epochs_;
  Engine engine_;
  int steps_between_checks_;
  std::int64_t step_ = 0;
};

}  // namespace convlet
