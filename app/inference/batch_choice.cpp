#include "app/inference/batch_choice.h"

#include <algorithm>
#include <queue>
#include <utility>

#include "app/inference/pass_belief.h"
#include "runtime/system/fail.h"

namespace convlet {

BatchChoice::BatchChoice(const TaskInference& task, const PredictOptions& options, int passes,
                         int width)
    : task_(task),
      strategy_(options.strategy),
      seed_(options.seed),
      count_(options.select),
      passes_(passes),
      most_candidates_(count_) {
  // A sample's information in a batch is at most its information alone, so only the best need be
  // kept.
  constexpr std::size_t values_to_keep = 2'000'000;
  if (needs_samples())
    most_candidates_ = std::max(
        5 * count_, std::min<std::size_t>(values_to_keep / passes / width, task.max_candidates()));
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

// Lazy greedy selection: a sample's gain only falls as the batch grows, so its last gain is an
// upper bound.
std::vector<BatchChoice::Candidate*> BatchChoice::by_joint_information(
    std::vector<Candidate*> pool, const std::function<bool()>& should_stop) const {
  struct Bound {
    double information;
    std::size_t candidate;
    std::size_t picks;  // the size of the batch when it was computed
    bool operator<(const Bound& other) const {
      return std::pair(information, other.candidate) < std::pair(other.information, candidate);
    }
  };
  const PassBelief untold(passes_, seed_);
  // Each candidate's lowest information given any single pick of the earlier rounds.
  std::vector<double> ceilings;
  ceilings.reserve(pool.size());
  for (std::size_t i = 0; i < pool.size(); ++i) {
    // An exact copy would get the same label, so it adds no information.
    const bool is_copy = i > 0 && pool[i]->passes == pool[i - 1]->passes;
    ceilings.push_back(is_copy ? -1 : task_.information(untold, pool[i]->passes));
  }

  // T passes hold at most log T nats. Once the batch has that much, every gain is about 0. A new
  // round then starts from the prior, and only `ceilings` accounts for the earlier picks.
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
        queue.push(
            {std::min(stale.information, task_.information(belief, pool[stale.candidate]->passes)),
             stale.candidate, picks.size()});
      }
      picks.push_back(std::exchange(pool[queue.top().candidate], nullptr));
      queue.pop();
      task_.observe(belief, picks.back()->passes);
    }
    for (std::size_t p = first; p < picks.size() && picks.size() < wanted; ++p) {
      PassBelief after_one = untold;
      task_.observe(after_one, picks[p]->passes);
      for (std::size_t i = 0; i < pool.size(); ++i)
        if (pool[i] != nullptr)
          ceilings[i] = std::min(ceilings[i], task_.information(after_one, pool[i]->passes));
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
