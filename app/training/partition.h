// The training, validation and test samples of one call of train(). They are decided once, and
// shared by all its members, stages and trials.
#pragma once

#include "app/model/model_state.h"
#include "convlet/train.h"

namespace convlet {

struct Partition {
  const Dataset::Impl* data = nullptr;  // the original data, even if features are cached
  Selection training{};
  Selection validation{};
  Selection test{};
  Split validation_source = Split::train;  // the split of `data` that holds `validation`

  /// The training samples that the starting weights have not seen. Folds are tested only on these.
  Selection unseen_training{};
  // Without the samples that share a duplicate or a group with the training samples.
  Selection unseen_validation{};
  Selection unseen_test{};

  SplitRecord record{};  // added to the model when its weights change
  KeySet unseen_validation_keys{};
  std::vector<std::uint64_t> keys{};  // of the training split, if there are folds

  /// The run resumes from a checkpoint that was written before groups and duplicates were kept
  /// together, and so keeps that checkpoint's hold-out.
  bool has_old_hold_out = false;

  /// For a fold or a trial: nothing is measured, and nothing recorded.
  static Partition training_only(const Dataset::Impl& data, const Selection& training);
  /// The same samples, read from other inputs, such as cached features.
  Partition on(const Splits& inputs) const;
};

Partition partition_for(const ModelState& model, const Dataset::Impl& data,
                        const TrainOptions& options);

}  // namespace convlet
