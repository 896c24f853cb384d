// Opening a GPU and tuning kernels each cost seconds, so a short job does neither. The choice
// depends only on the job, so that a run repeats and resumes in the same way.
#pragma once

#include "runtime/engine/fit.h"

namespace convlet {

/// The key of the largest plan that the job spends its time in. Null if there is none.
template <class Value>
const PlanKey* main_key(const std::map<PlanKey, Value>& all) {
  for (const PlanKey::Role role : {PlanKey::gradients, PlanKey::inference})
    for (auto entry = all.rbegin(); entry != all.rend(); ++entry)
      if (entry->first.role == role) return &entry->first;
  return nullptr;
}

class JobCost {
 public:
  JobCost(const Workload& workload, const OpenDevice& open);

  /// The fewest samples with which the job is worth a GPU, and with which its plans for whole
  /// batches are worth tuning.
  double samples_worth_a_gpu() const;
  double samples_worth_tuning(int batch_size) const;
  bool is_worth_a_race() const;
  bool is_worth_tuning(const PlanKey& key, int micro_batch_size) const;

  /// The same for jobs that run the same graph in the same batches.
  const std::string& signature() const { return signature_; }

 private:
  const Workload& workload_;
  JobSize size_;
  GraphFlops flops_;  // of one sample
  std::string signature_;
  bool is_long_;  // whatever its samples
};

}  // namespace convlet
