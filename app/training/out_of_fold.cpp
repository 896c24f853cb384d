#include "app/training/out_of_fold.h"

#include "app/analysis/calibration_samples.h"
#include "app/tasks/fitting.h"
#include "runtime/graph/random.h"

namespace convlet {

OutOfFoldCollector::OutOfFoldCollector(const ModelState& model, const Partition& partition)
    : partition_(partition) {
  if (partition.keys.empty() || model.architecture.per_pixel)
    return;  // masks are too large to store
  chosen_ = partition.unseen_training.indices;
  RandomStream(0, RandomStream::Purpose::hold_out, 6).shuffle(chosen_);
  chosen_.resize(std::min(
      chosen_.size(), std::clamp<std::size_t>(100'000 / model.architecture.outputs, 200, 2000)));
  std::ranges::sort(chosen_);
  std::vector<std::uint64_t> keys;
  keys.reserve(chosen_.size());
  for (const int index : chosen_) keys.push_back(partition.keys[index]);
  keys_ = KeySet(std::move(keys));
}

void OutOfFoldCollector::add(const JudgedFold& fold, Sampler& sampler) {
  const Selection wanted = partition_.training.with(fold.images).where([&](int i) {
    return std::ranges::binary_search(chosen_, i);
  });
  if (wanted.size() == 0) return;
  keep(wanted, sampler.run(wanted.feed(), 0), predictions_[0]);
  if (sampler.has_dropout())
    keep(wanted, sampler.run(wanted.feed(), usual_mc_samples), predictions_[1]);
}

OutOfFold OutOfFoldCollector::finish(const Task& task, double temperature, const Fitted& fitted) {
  OutOfFold result{keys_};
  for (std::size_t kind = 0; kind < predictions_.size(); ++kind)
    for (Prediction& prediction : predictions_.at(kind)) {
      task.calibration.apply({.temperature = temperature}, prediction);
      task.training.apply_fold_fit(fitted, prediction);
      std::ranges::copy(row_of(prediction), std::back_inserter(result.rows.at(kind)));
    }
  return result;
}

void OutOfFoldCollector::keep(const Selection& samples, PredictResult result,
                              std::vector<Prediction>& kept) const {
  kept.resize(keys_.size());
  for (int i = 0; i < samples.size(); ++i)
    kept[keys_.place_of(partition_.keys[samples.indices[i]]).value()] =
        std::move(result.predictions[i]);
}

}  // namespace convlet
