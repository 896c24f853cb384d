#include "runtime/plan/recompute.h"

#include <map>
#include <set>

namespace convlet {

void recompute_normalized(std::vector<Step>& steps, std::vector<Location>& locations,
                          int least_size) {
  std::set<int> kept;
  for (const Step& step : steps)
    if (step.phase == Phase::backward) kept.insert(step.inputs.begin(), step.inputs.end());

  std::map<int, Step> sources;  // of the values to compute again
  std::map<int, int> copies;
  std::vector<Step> result;
  const auto copy_of = [&](int id) {
    if (!sources.contains(id)) return id;
    if (copies.try_emplace(id, static_cast<int>(locations.size())).second) {
      Step& again = result.emplace_back(sources.at(id));
      again.outputs[0] = copies.at(id);
      again.phase = Phase::backward;
      locations.emplace_back();
    }
    return copies.at(id);
  };

  for (Step& step : steps) {
    if (step.phase == Phase::backward)
      for (int& id : step.inputs) id = copy_of(id);
    else if (std::holds_alternative<op::BatchNorm>(step.problem.op) &&
             kept.contains(step.inputs[0]) && step.problem.outputs[0].size() >= least_size)
      sources.emplace(step.outputs[0], step);
    result.push_back(std::move(step));
  }
  steps = std::move(result);
}

}  // namespace convlet
