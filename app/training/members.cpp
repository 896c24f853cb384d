#include "app/training/members.h"

#include <algorithm>

#include "app/training/checkpoint.h"

namespace convlet {
namespace {

/// Spread out, so that members do not share seeds with runs that use the seeds 1, 2 and 3.
std::uint64_t seed_of(std::uint64_t seed, std::size_t member) {
  return seed + member * 0x9E3779B97F4A7C15;
}

/// Draws new random weights, except for those that are pretrained or frozen.
ModelState reinitialized(ModelState model, std::uint64_t seed) {
  const WeightValues fresh = model.random_values(seed);
  const std::span<const Weight> weights = model.shape_graph.weights;
  const std::size_t kept = model.origin.empty() ? 0 : model.shape_graph.backbone_weights;
  for (const Weight& weight : weights.subspan(kept))
    if (!weight.frozen && !model.has_learnt({&weight, 1}))
      std::ranges::copy(fresh.of(weight), model.values.of(weight).begin());
  return model;
}

TrainOptions options_for_member(std::size_t member, std::size_t count, const TrainOptions& all) {
  TrainOptions options = all;
  options.seed = seed_of(all.seed, member);
  options.members = static_cast<int>(count);
  options.checkpoint.path = Checkpoint::of_member(all.checkpoint.path, member + 1);
  options.callbacks.on_trained = {};
  options.callbacks.on_start = [=, &all](TrainStart start) {
    start.member = static_cast<int>(member) + 1;
    if (all.callbacks.on_start) all.callbacks.on_start(start);
  };
  if (member == 0) return options;
  options.summarize_features = false;
  options.folds = 0;
  options.callbacks.on_warning = {};  // they would repeat the first member's
  return options;
}

}  // namespace

TrainResult train_members(ModelState& model, const Partition& partition,
                          const TrainOptions& options, const TrainOne& train_one) {
  const std::size_t count = std::max<std::size_t>(options.members, model.members.size() + 1);
  const std::size_t weights = model.values.parameters.size() + model.values.statistics.size();
  ModelState::check_room_for_weights(count * weights);
  const std::size_t trained_before = model.members.size();
  std::vector<ModelState> others = std::exchange(model.members, {});
  while (others.size() + 1 < count)
    others.push_back(reinitialized(model, seed_of(options.seed, others.size() + 1)));

  std::size_t done = 0;  // of the others
  const auto rejoin = [&] {
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(std::max(done, trained_before)),
                 others.end());
    model.members = std::move(others);
    if (options.epochs == 0 && done <= trained_before) return;
    // The first member stores the ensemble's calibration and split record, so update those even if
    // its own weights did not change.
    model.fitted.calibration.reset();
    model.fitted.out_of_fold = {};
    if (options.epochs != 0 && !model.members.empty()) model.record.add(partition.record);
  };
  TrainResult result;
  try {
    result = train_one(model, options_for_member(0, count, options));
    while (!result.interrupted && done < others.size()) {
      result.interrupted =
          train_one(others[done], options_for_member(done + 1, count, options)).interrupted;
      done += result.interrupted ? 0 : 1;
    }
  } catch (...) {
    rejoin();
    throw;
  }
  rejoin();
  result.finished = !result.interrupted;
  return result;
}

}  // namespace convlet
