// Which samples a call of train() learns from and is measured on. It is decided once, and all
// members, stages and trials of the run follow it.
#pragma once

#include "app/model/model_state.h"
#include "convlet/train.h"

namespace convlet {

struct Partition {
  const Dataset::Impl* data =
      nullptr;  // whose samples these are, even when they are read as features
  Selection training{};
  Selection validation{};
  Selection test{};
  Split validation_source = Split::train;  // that the validation samples are stored in

  /// The training samples that are new to the starting weights. Only these can test a fold.
  Selection unseen_training{};
  // Fewer than all if the data's own splits share duplicates or groups with the training samples.
  Selection unseen_validation{};
  Selection unseen_test{};

  SplitRecord record{};  // for the model, once its weights change
  KeySet unseen_validation_keys{};
  std::vector<std::uint64_t> keys{};  // of the training split, if there are folds

  /// The run goes on from a checkpoint that was written before groups and duplicates were kept
  /// together, and so keeps that checkpoint's hold-out.
  bool has_old_hold_out = false;

  /// For a fold or a trial: nothing is measured, and nothing recorded.
  static Partition training_only(const Dataset::Impl& data, const Selection& training);
  /// The same samples, as other inputs.
  Partition on(const Splits& inputs) const;
};

Partition partition_for(const ModelState& model, const Dataset::Impl& data,
                        const TrainOptions& options);

}  // namespace convlet
