#include "app/training/partition.h"

#include "app/datasets/load/groups.h"
#include "app/training/checkpoint.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

void report_groups_and_duplicates(const Partition& partition, SampleIndex& index,
                                  const SplitRecord& record, const TrainOptions& options) {
  const Dataset::Impl& data = *partition.data;
  const Selection all = index.labelled(Split::train);
  const int clusters = ClusterSizes(all).count;
  const std::string groups = describe_groups(data);
  if (!groups.empty())
    options.callbacks.note(
        fmt::format("{}: each of the {} groups stays whole in the hold-out and in any folds{}",
                    groups, clusters,
                    data.asked_grouping.empty() && !data.grouping.empty()
                        ? fmt::format("; {} turns that off", option("group", no_groups))
                        : ""));
  else if (clusters < all.size())
    options.callbacks.note(
        fmt::format("{} {} are duplicates of others, and every split keeps them on the same side",
                    all.size() - clusters, data.samples_are()));
  if (index.all_alike() > 0)
    options.callbacks.warn(fmt::format(
        "{} {} are nearly identical, which is too many to treat as duplicates; if they come from a "
        "few recordings, name those with {} or {}",
        index.all_alike(), data.samples_are(), option("group"), option("group_pattern")));
  if (options.validation_split == 0 || partition.validation.size() > 0) return;
  if (partition.unseen_training.size() < partition.training.size())
    options.callbacks.warn(
        fmt::format("the starting model was trained on these {} or on their groups, so none can be "
                    "held out; measure the result on other data{}",
                    data.samples_are(), record.old.caveat()));
  else if (clusters < all.size())
    options.callbacks.warn(
        fmt::format("the {} {} form only {} groups, too few to hold one out; add data "
                    "from more of them",
                    all.size(), data.samples_are(), clusters));
}

}  // namespace

Partition Partition::training_only(const Dataset::Impl& data, const Selection& training) {
  const Selection none = training.with({});
  return {&data, training, none, none, Split::train, training, none, none};
}

Partition Partition::on(const Splits& inputs) const {
  Partition moved = *this;
  const auto& [training_inputs, validation_inputs, test_inputs] = inputs;
  moved.training.from = moved.unseen_training.from = &training_inputs;
  moved.validation.from = moved.unseen_validation.from =
      validation_source == Split::train ? &training_inputs : &validation_inputs;
  moved.test.from = moved.unseen_test.from = &test_inputs;
  return moved;
}

Partition partition_for(const ModelState& model, const Dataset::Impl& data,
                        const TrainOptions& options) {
  SampleHistory history(model.record, data);
  const Selection all = history.index.labelled(Split::train);
  Partition partition{&data, all, history.index.labelled(Split::validation),
                      history.index.labelled(Split::test), Split::validation};
  const std::optional<StoredRun> resumed = run_to_resume(options.checkpoint);
  partition.has_old_hold_out = resumed && resumed->has_old_hold_out;
  Selection held_out = all.with({});
  if (partition.validation.size() == 0) {
    const TrainingSplit parts =
        resumed && resumed->has_old_hold_out
            ? hold_out(labelled(data[Split::train]), options.validation_split,
                       resumed->old_hold_out_seed.value_or(options.seed))
            : hold_out(all, options.validation_split, options.seed, history.sides_to_keep());
    partition.training = all.with(parts.training.indices);
    partition.validation = held_out = all.with(parts.validation.indices);
    partition.validation_source = Split::train;
  }

  const auto unseen = [&](Split split, const Selection& samples) {
    return samples.where([&](int i) { return history.is_unseen(split, i); });
  };
  partition.unseen_training = unseen(Split::train, partition.training);
  if (options.epochs != 0) history.assume_trained(partition.training);
  partition.unseen_validation = unseen(partition.validation_source, partition.validation);
  partition.unseen_test = unseen(Split::test, partition.test);
  if (options.epochs == 0) return partition;

  partition.record = history.record_of_run(partition.training, held_out);
  partition.unseen_validation_keys =
      history.keys_of(partition.validation_source, partition.unseen_validation);
  for (int i = 0; options.folds > 0 && i < all.size(); ++i)
    partition.keys.push_back(history.index.keys.stored(i));
  report_groups_and_duplicates(partition, history.index, model.record, options);
  return partition;
}

}  // namespace convlet
