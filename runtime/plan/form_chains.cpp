// Chooses which steps make a chain, and how it cuts the batch. Costs are estimates, in the time
// that a core takes to fetch one float from memory. They come from shapes alone, not from the
// machine, so that every machine adds up a sum in the same order.
#include <algorithm>
#include <cmath>
#include <optional>

#include "runtime/plan/chain.h"

namespace convlet {
namespace {

constexpr double flops_per_fetch = 40;
constexpr double write_cost = 1.5;     // the old contents are fetched first
constexpr double cached_cost = 0.15;   // of a float in the core's own cache
constexpr double call_cost = 2000;     // of starting a kernel
constexpr double barrier_cost = 8000;  // of threads waiting for each other

struct Choice {
  Strips strips;
  double gain = 0;
};

/// What a run of steps is like, whatever its strips.
struct Survey {
  Survey(const StepRun& run, double cache_floats) {
    std::vector<std::pair<int, LiveSpan>> values;
    const auto touch = [&](int value, const TensorType& type, int step, bool writes) {
      const auto found = std::ranges::find(values, value, &std::pair<int, LiveSpan>::first);
      const double traffic = type.size() > cache_floats ? type.size() : 0;
      if (found != values.end())
        found->second.last = step, saved += traffic;
      else
        values.push_back({value, {1.0 * type.sample_size(), step, step}});
      if (writes && !run.escapes(value)) saved += write_cost * traffic;
    };
    for (int i = 0; i < std::ssize(run.steps); ++i) {
      const Step& step = run.steps[i];
      const Problem& problem = step.problem;
      // Transformed for tiles, filters are up to four times as large.
      const double growth = step.kernel.line_unit > 1 ? 4 : 1;
      for (std::size_t k = 0; k < step.inputs.size(); ++k)
        if (is_cut(problem, k))
          touch(step.inputs[k], problem.inputs[k], i, false);
        else
          weights += growth * problem.inputs[k].size();
      for (std::size_t k = 0; k < step.outputs.size(); ++k)
        if (reduces(problem))
          sums += growth * problem.outputs[k].size();
        else
          touch(step.outputs[k], problem.outputs[k], i, true);
      cuts_lines = cuts_lines && can_cut_lines(problem);
      least_height = std::min(least_height, worked_on(problem).h);
      line_unit = std::max(line_unit, step.kernel.line_unit);
    }
    for (int i = 0; i < std::ssize(run.steps); ++i) {
      double live = 0;
      for (const auto& [value, span] : values)
        if (span.first <= i && i <= span.last) live += span.floats;
      sample_floats = std::max(sample_floats, live);
    }
  }

  struct LiveSpan {
    double floats;
    int first, last;
  };

  double saved = 0;          // trips to memory
  double sample_floats = 0;  // the most that one sample has in use at once
  double weights = 0;
  double sums = 0;
  bool cuts_lines = true;
  int least_height = std::numeric_limits<int>::max();
  int line_unit = 1;
};

/// Strips that fit the cache, in a multiple of `fewest` where that can be had.
std::optional<Strips> strips_for(const Survey& survey, int batch, int fewest, double room) {
  Strips strips{batch, batch, 1, survey.least_height, survey.line_unit};
  const int fitting = static_cast<int>(std::min<double>(room / survey.sample_floats, batch));
  if (batch >= fewest && fitting > 0) {
    strips.groups = std::min(batch, round_up(divide_up(batch, fitting), fewest));
    return strips;
  }
  if (survey.cuts_lines)
    strips.bands =
        std::min(divide_up(survey.least_height, survey.line_unit),
                 round_up(static_cast<int>(std::min(std::ceil(survey.sample_floats / room), 1e6)),
                          divide_up(fewest, batch)));
  if (strips.count() < fewest || survey.sample_floats > 2 * room * strips.bands) return {};
  return strips;
}

/// Of the lines that neighbouring strips both compute.
double overlap_cost(const StepRun& run, const Strips& strips) {
  double cost = 0;
  const int band = strips.bands / 2;
  const std::vector<Interval> lines = run.lines(strips, band);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const Problem& problem = run.steps[i].problem;
    const TensorType& type = worked_on(problem);
    double share = 1.0 * lines[i].size() / std::max(1, strips.lines(band, type.h).size());
    // A gradient is spread from every window that touches the strip.
    if (const auto* grad = std::get_if<op::ConvGradInput>(&problem.op);
        grad != nullptr && grad->conv.groups < type.c && run.steps[i].kernel.line_unit == 1)
      share *= std::max(1.0, 1.0 * lines_read(problem, 0, lines[i]).size() *
                                 grad->conv.window.y.stride / lines[i].size());
    cost += (share - 1) * (flops(problem) / flops_per_fetch + 2 * cached_cost * type.size());
  }
  return cost;
}

Choice choose_strips(const StepRun& run, int fewest, const PlanOptions& options) {
  const double cache_floats = options.cache_floats;
  const Survey survey(run, cache_floats);
  const bool weights_stay = survey.weights + survey.sums < cache_floats / 2;
  const std::optional<Strips> strips =
      strips_for(survey, run.steps[0].problem.inputs[0].n, fewest,
                 cache_floats - (weights_stay ? survey.weights + survey.sums : 0));
  if (!strips) return {};
  if (options.longest_chains) return {*strips, 1.0 * run.which.size() * run.which.size()};
  const double each = (weights_stay ? cached_cost : 1) * (survey.weights + 6 * survey.sums) +
                      call_cost * run.which.size();
  return {*strips, survey.saved + barrier_cost * (run.which.size() - 1) - each * strips->count() -
                       2 * Chain::sum_parts * survey.sums -
                       (strips->bands > 1 ? overlap_cost(run, *strips) : 0)};
}

/// Whether the last of these steps can follow the others in a chain.
bool can_follow(const StepRun& run) {
  const Step& step = run.steps.back();
  if (!can_cut_samples(step.problem)) return false;
  for (std::size_t k = 0; k < step.inputs.size(); ++k) {
    const int writer = run.writer(step.inputs[k]);
    const bool cut = is_cut(step.problem, k);
    if (cut && step.problem.inputs[k].n != run.steps[0].problem.inputs[0].n) return false;
    if (writer >= 0 && (!cut || reduces(run.steps[writer].problem))) return false;
  }
  return true;
}

void adopt(Plan& plan, const std::shared_ptr<const Chain>& chain, int threads) {
  for (int i = 0; i < chain->size(); ++i) {
    Step& step = plan.steps[chain->first_step + i];
    step.chain = chain;
    step.kernel = chain->variants[0][i].kernel;  // for its packing, which all the strips share
    step.kernel.workspace_bytes = i == 0 ? chain->workspace_bytes(threads) : 0;
  }
}

}  // namespace

void form_chains(Plan& plan, std::span<const int> needed_until, Device& device,
                 const PlanOptions& options) {
  const int count = static_cast<int>(plan.steps.size());
  const int threads = device.cores()->count();
  // Where a sum follows the strips, the threads must have no say in them.
  const int fewest =
      std::ranges::any_of(plan.steps, reduces, &Step::problem) ? Chain::sum_parts : threads;

  // The best way to run the steps before each: its gain, and its last chain or single step.
  struct Best {
    double gain = -1;
    int first = 0;
    Strips strips{};
  };
  std::vector<Best> best(count + 1);
  best[0].gain = 0;
  for (int first = 0; first < count; ++first) {
    if (best[first].gain > best[first + 1].gain) best[first + 1] = {best[first].gain, first};
    const int repeated = static_cast<int>(plan.first_repeated);
    const int limit = std::min(first + Chain::most_steps, first < repeated ? repeated : count);
    for (int end = first + 1; end <= limit; ++end) {
      const StepRun run(plan.steps, {first, end}, needed_until);
      if (!can_follow(run)) break;
      if (end == first + 1) continue;
      const Choice choice = choose_strips(run, fewest, options);
      if (choice.gain > 0 && best[first].gain + choice.gain > best[end].gain)
        best[end] = {best[first].gain + choice.gain, first, choice.strips};
    }
  }

  for (int end = count; end > 0; end = best[end].first) {
    const StepRun run(plan.steps, {best[end].first, end}, needed_until);
    if (run.steps.size() == 1) continue;
    const auto chain = make_chain(run, best[end].strips, device);
    if (chain && chain->workspace_bytes(threads) <= options.workspace_limit)
      adopt(plan, chain, threads);
  }
}

}  // namespace convlet
