#include "runtime/plan/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/plan/arena.h"
#include "runtime/plan/chain.h"
#include "runtime/plan/fuse.h"
#include "runtime/plan/join_launches.h"
#include "runtime/plan/recompute.h"

namespace convlet {
namespace {

Step to_step(const Node& node) {
  Step step{{node.op}, {}, {}, node.layer, node.phase};
  for (const Value& value : node.inputs) {
    step.inputs.push_back(value.id);
    step.problem.inputs.push_back(value.type);
  }
  for (const Value& value : node.outputs) {
    step.outputs.push_back(value.id);
    step.problem.outputs.push_back(value.type);
  }
  return step;
}

/// The nodes whose results reach a value outside the arena. The others are dead code.
std::vector<Step> needed_steps(const Graph& graph) {
  std::vector<bool> read(graph.value_count());
  const auto needed = [&](const Value& value) {
    return read[value.id] || graph.location(value).region != Region::arena;
  };
  std::vector<Step> steps;
  for (std::size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    if (std::ranges::none_of(node.outputs, needed)) continue;
    for (const Value& input : node.inputs) read[input.id] = true;
    steps.push_back(to_step(node));
  }
  std::ranges::reverse(steps);
  return steps;
}

std::vector<Kernel> candidates(const Problem& problem, Device& device, const PlanOptions& options) {
  std::vector<Kernel> kernels = device.candidates(problem);
  if (!options.avoid.empty())
    std::erase_if(kernels, [&](const Kernel& kernel) {
      const std::string id = kernel_id(problem, kernel);
      return options.avoid.contains(id) || options.avoid.contains(id + shapes_of(problem));
    });
  return kernels;
}

/// Takes the device's best kernel whose workspace is within the limit.
void choose_kernel(Step& step, Device& device, const PlanOptions& options) {
  std::vector<Kernel> kernels = candidates(step.problem, device, options);
  if (options.rank) options.rank(step.problem, kernels);
  for (Kernel& kernel : kernels) {
    if (kernel.workspace_bytes <= options.workspace_limit) {
      step.kernel = std::move(kernel);
      return;
    }
    step.passed_over.push_back(std::move(kernel));
  }
  throw DeviceError(fmt::format("{} has no kernel for {}", device.name(), name(step.problem)));
}

/// Moves the steps that differ between passes of MC dropout to the end.
void separate_repeated(Plan& plan) {
  std::vector<bool> random(plan.addresses.size());
  for (const Step& step : plan.steps) {
    const auto* dropout = std::get_if<op::Dropout>(&step.problem.op);
    if ((dropout != nullptr && dropout->shared_mask) ||
        std::ranges::any_of(step.inputs, [&](int id) { return random[id]; }))
      for (const int id : step.outputs) random[id] = true;
  }
  const auto repeated =
      std::stable_partition(plan.steps.begin(), plan.steps.end(),
                            [&](const Step& step) { return !random[step.outputs[0]]; });
  plan.first_repeated = repeated - plan.steps.begin();
}

/// For each value, the last step that reads it, or the number of steps if it is not in the arena.
std::vector<int> last_readers(const Plan& plan, std::span<const Location> locations) {
  std::vector<int> last(locations.size());
  for (int i = 0; i < std::ssize(plan.steps); ++i)
    for (const int id : plan.steps[i].inputs) last[id] = i;
  for (std::size_t id = 0; id < last.size(); ++id)
    if (locations[id].region != Region::arena) last[id] = static_cast<int>(plan.steps.size());
  return last;
}

void assign_addresses(Plan& plan, std::span<const Location> locations, const Device& device) {
  const int step_count = static_cast<int>(plan.steps.size());
  const int first_repeated = static_cast<int>(plan.first_repeated);
  // One range for each value, then one for each step's workspace.
  std::vector<LiveRange> ranges(locations.size());

  const auto use = [&](int id, const TensorType& type, Interval when) {
    const Location location = locations[id];
    if (location.region != Region::arena) {
      plan.addresses[id] = {location.region, location.offset * device.element_bytes(type.dtype)};
      std::size_t& size = plan.region_bytes[static_cast<int>(location.region)];
      size = std::max(size, plan.addresses[id].offset + device.bytes(type));
      return;
    }
    LiveRange& range = ranges[id];
    if (range.bytes == 0) range = {device.bytes(type), when.first};
    // What is computed once and read in every pass has to survive the whole pass.
    const bool crosses = range.first < first_repeated && when.first >= first_repeated;
    range.last = crosses ? step_count : when.end - 1;
  };
  for (int i = 0; i < step_count; ++i) {
    const Step& step = plan.steps[i];
    // Steps that run together keep all their values alive until the last of them ends.
    const Interval when = step.together;
    for (std::size_t k = 0; k < step.inputs.size(); ++k)
      use(step.inputs[k], step.problem.inputs[k], when);
    for (std::size_t k = 0; k < step.outputs.size(); ++k)
      use(step.outputs[k], step.problem.outputs[k], when);
    if (step.chain)
      for (const int id : step.chain->inner_values) ranges[id].bytes = 0;
    ranges.push_back({step.kernel.workspace_bytes, when.first, when.end - 1});
    std::size_t& packed = plan.region_bytes[static_cast<int>(Region::packed)];
    plan.steps[i].packed_offset = packed;
    packed += round_up(step.kernel.packed_bytes, arena_alignment);
  }

  plan.region_bytes[static_cast<int>(Region::arena)] = place_in_arena(ranges);
  for (std::size_t id = 0; id < locations.size(); ++id)
    if (ranges[id].bytes > 0) plan.addresses[id] = {Region::arena, ranges[id].offset};
  for (int i = 0; i < step_count; ++i)
    plan.steps[i].workspace_offset = ranges[locations.size() + i].offset;
}

}  // namespace

GraphFlops flops(const Graph& graph) {
  Plan plan;
  plan.steps = needed_steps(graph);
  plan.addresses.resize(graph.value_count());
  separate_repeated(plan);
  GraphFlops sums;
  for (const Step& step : plan.once()) sums.once += flops(step.problem);
  for (const Step& step : plan.repeated()) sums.repeated += flops(step.problem);
  return sums;
}

Plan make_plan(const Graph& graph, Device& device, const PlanOptions& options) {
  Plan plan;
  plan.steps = needed_steps(graph);
  const bool trains =
      std::ranges::count(graph.locations(), Region::gradients, &Location::region) > 0;
  for (Step& step : plan.steps) {
    step.problem.constant_weights = options.constant_weights;
    step.problem.in_training = trains;
  }
  if (options.fuse)
    fuse(plan.steps, graph, [&](const Problem& problem) {
      return std::ranges::any_of(candidates(problem, device, options), [&](const Kernel& kernel) {
        return kernel.workspace_bytes <= options.workspace_limit;
      });
    });
  std::vector<Location> locations = graph.locations();
  const bool chains = options.fuse && device.cores() != nullptr;
  if (chains) recompute_normalized(plan.steps, locations, options.cache_floats);
  plan.addresses.resize(locations.size());
  for (Step& step : plan.steps) choose_kernel(step, device, options);
  separate_repeated(plan);
  for (int i = 0; i < std::ssize(plan.steps); ++i) plan.steps[i].together = {i, i + 1};
  if (chains) form_chains(plan, last_readers(plan, locations), device, options);
  if (options.fuse && !device.is_host()) join_launches(plan);
  assign_addresses(plan, locations, device);
  return plan;
}

}  // namespace convlet
