#include "runtime/plan/join_launches.h"

#include <algorithm>
#include <set>

#include "runtime/plan/strips.h"

namespace convlet {
namespace {

/// Whether the step reads one of these values whole, as it does weights, and not sample by sample.
bool reads_whole(const Step& step, const std::set<int>& values) {
  for (std::size_t k = 0; k < step.inputs.size(); ++k)
    if (!is_cut(step.problem, k) && values.contains(step.inputs[k])) return true;
  return false;
}

/// The steps that can share a launch with step `first` in this way. The search stops at a step that
/// cannot join any launch, so that no large value stays alive for longer.
std::vector<std::size_t> companions(std::span<const Step> waiting, std::size_t first, Joins how) {
  std::vector<std::size_t> found;
  std::set<int> missing;  // the values that a step of this launch could not yet read
  std::set<int> written;  // by the steps of this launch
  const int samples = waiting[first].problem.outputs[0].n;
  for (std::size_t i = 0; i < waiting.size() && found.size() < most_joined; ++i) {
    const Step& step = waiting[i];
    if (step.kernel.joins == Joins::never) break;
    const bool joins =
        step.kernel.joins >= how &&
        (how == Joins::beside || step.problem.outputs[0].n == samples) &&
        std::ranges::none_of(step.inputs, [&](int id) { return missing.contains(id); }) &&
        !reads_whole(step, written);
    if (joins) found.push_back(i), written.insert(step.outputs.begin(), step.outputs.end());
    if (!joins || how == Joins::beside) missing.insert(step.outputs.begin(), step.outputs.end());
  }
  return found;
}

void join_range(Plan& plan, Interval range) {
  std::set<int> read;
  for (const Step& step : plan.steps) read.insert(step.inputs.begin(), step.inputs.end());
  // True for a small step whose result no other step reads, such as the update of a running mean.
  // Any later launch can include it.
  const auto can_wait = [&](const Step& step) {
    return step.kernel.joins != Joins::never && step.problem.inputs[0].layout == Layout::vector &&
           !read.contains(step.outputs[0]);
  };

  std::vector waiting(std::make_move_iterator(plan.steps.begin() + range.first),
                      std::make_move_iterator(plan.steps.begin() + range.end));
  for (int done = range.first; !waiting.empty();) {
    const auto urgent = std::ranges::find_if_not(waiting, can_wait);
    const std::size_t first = urgent != waiting.end() ? urgent - waiting.begin() : 0;
    std::vector<std::size_t> chosen{first};
    Joins chosen_how = Joins::never;
    for (const Joins how : {Joins::by_sample, Joins::beside})
      if (const auto found = companions(waiting, first, how);
          waiting[first].kernel.joins >= how && found.size() > chosen.size())
        chosen = found, chosen_how = how;

    const Interval together{done, done + static_cast<int>(chosen.size())};
    for (const std::size_t i : chosen) {
      Step& step = plan.steps[done++] = std::move(waiting[i]);
      step.together = together;
      step.joined = chosen_how;
    }
    for (; !chosen.empty(); chosen.pop_back())
      waiting.erase(waiting.begin() + static_cast<std::ptrdiff_t>(chosen.back()));
  }
}

}  // namespace

void join_launches(Plan& plan) {
  const int repeated = static_cast<int>(plan.first_repeated);
  join_range(plan, {0, repeated});
  join_range(plan, {repeated, static_cast<int>(plan.steps.size())});
}

}  // namespace convlet
