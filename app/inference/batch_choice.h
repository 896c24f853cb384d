#pragma once

#include <map>
#include <vector>

#include "app/tasks/inference.h"

namespace convlet {

/// Chooses what to label next, as PredictOptions::select asks. It keeps only the best candidates,
/// so its memory does not grow with their number.
class BatchChoice {
 public:
  BatchChoice(const TaskInference& task, const PredictOptions& options, int passes, int width);

  bool needs_samples() const { return strategy_ == Strategy::batchbald; }
  /// The prediction is for `image` of `samples`, which are (passes, images, width).
  void add(Prediction&& prediction, const Tensor& samples, std::size_t image);
  /// Gives the result its `predictions` and `selected`, in the order that they were chosen.
  void finish(PredictResult& result, const std::function<bool()>& should_stop = {});

 private:
  struct Candidate {
    std::size_t place;  // its index among all the predictions
    Prediction prediction;
    std::vector<float> passes{};
  };

  std::vector<Candidate*> by_joint_information(std::vector<Candidate*> pool,
                                               const std::function<bool()>& should_stop) const;

  const TaskInference& task_;
  Strategy strategy_;
  std::uint64_t seed_;
  std::size_t count_;
  std::size_t passes_;
  std::size_t most_candidates_;
  std::size_t shown_ = 0;
  std::multimap<double, Candidate, std::greater<>> candidates_;  // by their own score
};

}  // namespace convlet
