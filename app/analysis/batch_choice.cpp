#include "app/analysis/batch_choice.h"

#include <algorithm>
#include <cmath>
#include <queue>
#include <utility>

#include "app/analysis/pass_belief.h"
#include "runtime/system/fail.h"

namespace convlet {

BatchChoice::BatchChoice(ObjectiveKind objective, const PredictOptions& options, int passes,
                         int width)
    : objective_(objective),
      strategy_(options.strategy),
      seed_(options.seed),
      count_(options.select),
      passes_(passes),
      most_candidates_(count_) {
  // A sample tells no more in a batch than alone, so those that tell little alone are passed over.
  constexpr std::size_t values_to_keep = 2'000'000;
  if (needs_samples())
    most_candidates_ = std::max(
        5 * count_, std::min<std::size_t>(values_to_keep / passes / width,
                                          objective == ObjectiveKind::regression ? 1000 : 5000));
}

void BatchChoice::add(Prediction&& prediction, const Tensor& samples, std::size_t image) {
  const double score =
      strategy_ == Strategy::entropy ? prediction.entropy : prediction.mutual_information;
  const std::size_t place = shown_++;
  if (candidates_.size() == most_candidates_) {
    if (score <= candidates_.rbegin()->first) return;
    candidates_.erase(std::prev(candidates_.end()));
  }
  Candidate& kept = candidates_.emplace(score, Candidate{place, std::move(prediction)})->second;
  for (std::size_t t = 0; t < passes_ && needs_samples(); ++t) {
    const std::size_t images = samples.shape()[1], width = samples.shape()[2];
    std::ranges::copy(samples.values().subspan((t * images + image) * width, width),
                      std::back_inserter(kept.passes));
  }
}

// Greedy, and lazy: what a sample adds only falls as the batch grows, so its last figure is a
// bound.
std::vector<BatchChoice::Candidate*> BatchChoice::by_joint_information(
    std::vector<Candidate*> pool, const std::function<bool()>& should_stop) const {
  struct Bound {
    double information;
    std::size_t candidate;
    std::size_t picks;  // that there were when it was computed
    bool operator<(const Bound& other) const {
      return std::pair(information, other.candidate) < std::pair(other.information, candidate);
    }
  };
  const PassBelief untold(objective_, passes_, seed_);
  // The least that each tells after any one pick of the earlier rounds.
  std::vector<double> ceilings;
  ceilings.reserve(pool.size());
  for (std::size_t i = 0; i < pool.size(); ++i) {
    // A person gives an exact copy the same label, however noisy the model takes that to be.
    const bool is_copy = i > 0 && pool[i]->passes == pool[i - 1]->passes;
    ceilings.push_back(is_copy ? -1 : untold.information(pool[i]->passes));
  }

  // T passes hold log T nats. Once a batch has used them up, all that is left would tie at 0, so
  // a new round starts, in which only the ceilings remember the picks so far.
  const double used_up = std::min(0.5, untold.entropy() / 4);
  std::vector<Candidate*> picks;
  const std::size_t wanted = std::min(count_, pool.size());
  while (picks.size() < wanted) {
    const std::size_t first = picks.size();
    PassBelief belief = untold;
    std::priority_queue<Bound> queue;
    for (std::size_t i = 0; i < pool.size(); ++i)
      if (pool[i] != nullptr) queue.push({ceilings[i], i, first});
    while (picks.size() < wanted && (picks.size() == first || belief.entropy() > used_up)) {
      stop_if_asked(should_stop);
      while (queue.top().picks != picks.size()) {
        const Bound stale = queue.top();
        queue.pop();
        queue.push({std::min(stale.information, belief.information(pool[stale.candidate]->passes)),
                    stale.candidate, picks.size()});
      }
      picks.push_back(std::exchange(pool[queue.top().candidate], nullptr));
      queue.pop();
      belief.observe(picks.back()->passes);
    }
    for (std::size_t p = first; p < picks.size() && picks.size() < wanted; ++p) {
      PassBelief after_one = untold;
      after_one.observe(picks[p]->passes);
      for (std::size_t i = 0; i < pool.size(); ++i)
        if (pool[i] != nullptr)
          ceilings[i] = std::min(ceilings[i], after_one.information(pool[i]->passes));
    }
  }
  return picks;
}

void BatchChoice::finish(PredictResult& result, const std::function<bool()>& should_stop) {
  std::vector<Candidate*> chosen;
  chosen.reserve(candidates_.size());
  for (auto& [score, candidate] : candidates_) chosen.push_back(&candidate);
  if (needs_samples()) chosen = by_joint_information(std::move(chosen), should_stop);
  for (Candidate* one : chosen) {
    result.selected.push_back(one->place);
    result.predictions.push_back(std::move(one->prediction));
  }
}

}  // namespace convlet
