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
constexpr double write_cost = 1.5;     // the cache fetches the old contents before a write
constexpr double cached_cost = 0.15;   // of a float in the core's own cache
constexpr double call_cost = 2000;     // of starting a kernel
constexpr double barrier_cost = 8000;  // of threads waiting for each other

struct Choice {
  Strips strips;
  double gain = 0;
};

/// The properties of a sequence of steps that do not depend on its strips.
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
      // Winograd's transform makes the filters up to four times as large.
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

/// Strips that fit the cache. If possible, their number is a multiple of `fewest`.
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

/// The cost of the lines that two neighbouring strips both compute.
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

/// Whether its result would be summed in another order if the batch were cut in another way.
bool depends_on_strips(const Step& step) {
  return reduces(step.problem) || std::holds_alternative<op::ConvGradInput>(step.problem.op);
}

class ChainFormer {
 public:
  ChainFormer(Plan& plan, std::span<const int> needed_until, Device& device,
              const PlanOptions& options)
      : plan_(plan),
        needed_until_(needed_until),
        device_(device),
        options_(options),
        threads_(device.cores()->count()),
        fewest_strips_(std::ranges::any_of(plan.steps, depends_on_strips) ? Chain::sum_parts
                                                                          : threads_) {}

  void form(Interval steps, int most_steps) {
    const std::vector<Best> best = search(steps, most_steps);
    for (int end = steps.end; end > steps.first; end = best[end].first) {
      const StepRun run(plan_.steps, {best[end].first, end}, needed_until_);
      if (run.which.size() == 1) continue;
      const auto chain = make_chain(run, best[end].strips, device_);
      if (chain && chain->workspace_bytes(threads_) <= options_.workspace_limit)
        adopt(chain, run.which);
      else
        form(run.which, divide_up(run.which.size(), 2));
    }
  }

 private:
  /// In the dynamic program, the best way to run the first i steps: its gain, and its last chain or
  /// single step.
  struct Best {
    double gain = -1;
    int first = 0;
    Strips strips{};
  };

  std::vector<Best> search(Interval steps, int most_steps) const {
    std::vector<Best> best(steps.end + 1);
    best[steps.first].gain = 0;
    for (int first = steps.first; first < steps.end; ++first) {
      if (best[first].gain > best[first + 1].gain) best[first + 1] = {best[first].gain, first};
      for (int end = first + 1; end <= std::min(first + most_steps, steps.end); ++end) {
        const StepRun run(plan_.steps, {first, end}, needed_until_);
        if (!can_follow(run)) break;
        if (end == first + 1) continue;
        const Choice choice = choose_strips(run, fewest_strips_, options_);
        if (choice.gain > 0 && best[first].gain + choice.gain > best[end].gain)
          best[end] = {best[first].gain + choice.gain, first, choice.strips};
      }
    }
    return best;
  }

  /// Puts steps in a chain. Each keeps only the weight packing of its own kernel, since all threads
  /// share the packed weights.
  void adopt(const std::shared_ptr<const Chain>& chain, Interval steps) {
    for (int i = 0; i < chain->size(); ++i) {
      Step& step = plan_.steps[steps.first + i];
      Problem packing = step.problem;
      packing.constant_weights = true;
      for (Kernel& kernel : device_.candidates(packing))
        if (kernel.name == step.kernel.name) step.kernel = std::move(kernel);
      step.kernel.run = nullptr;
      step.kernel.workspace_bytes = i == 0 ? chain->workspace_bytes(threads_) : 0;
      step.chain = chain;
      step.together = steps;
    }
  }

  Plan& plan_;
  std::span<const int> needed_until_;
  Device& device_;
  const PlanOptions& options_;
  int threads_;
  int fewest_strips_;
};

}  // namespace

void form_chains(Plan& plan, std::span<const int> needed_until, Device& device,
                 const PlanOptions& options) {
  if (options.workspace_limit == 0) return;
  ChainFormer former(plan, needed_until, device, options);
  const int repeated = static_cast<int>(plan.first_repeated);
  former.form({0, repeated}, Chain::most_steps);
  former.form({repeated, static_cast<int>(plan.steps.size())}, Chain::most_steps);
}

}  // namespace convlet
