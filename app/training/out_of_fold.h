#pragma once

#include "app/training/folds.h"

namespace convlet {

/// Collects the folds' predictions of up to 2,000 samples, or of fewer if there are many classes.
/// It collects none unless the partition has keys.
class OutOfFoldCollector {
 public:
  OutOfFoldCollector(const ModelState& model, const Partition& partition);

  void add(const JudgedFold& fold, Sampler& sampler);
  /// Applies the same corrections as the final model gets.
  OutOfFold finish(const Task& task, double temperature, const Fitted& fitted);

 private:
  void keep(const Selection& samples, PredictResult result, std::vector<Prediction>& kept) const;

  const Partition& partition_;
  std::vector<int> chosen_;
  KeySet keys_;
  std::array<std::vector<Prediction>, 2> predictions_;  // as OutOfFold::rows
};

}  // namespace convlet
