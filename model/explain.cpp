#include "model/explain.h"

#include <algorithm>
#include <utility>

#include "model/runner.h"
#include "model/steps.h"
#include "runtime/plan/chain.h"

namespace convlet {
namespace {

std::vector<MemoryUse> memory_uses(const Fit& fit, const Device& device) {
  const auto of = [&](Region region) { return fit.bytes[static_cast<std::size_t>(region)]; };
  std::vector<MemoryUse> uses{
      {"activations and workspace", of(Region::arena)},
      {"weights", of(Region::parameters) + of(Region::statistics) + of(Region::normalization)},
      {"packed weights", of(Region::packed)},
      {"gradients", of(Region::gradients) + of(Region::gradient_sum)},
      {"optimizer state", of(Region::optimizer)},
      {"batch", of(Region::images) + of(Region::labels) + of(Region::targets) + of(Region::step) +
                    of(Region::results) + of(Region::tallies)},
      {device.is_host()           ? "program, model and copies"
       : fit.held_bytes < 1 << 20 ? "the kernels' counters"
                                  : "cuBLAS's own workspace",
       fit.held_bytes}};
  std::erase_if(uses, [](const MemoryUse& use) { return use.bytes == 0; });
  return uses;
}

}  // namespace

std::vector<std::pair<const Step*, ExplainedStep>> explain_steps(const Fit& fit,
                                                                 const Device& device) {
  std::vector<std::pair<const Step*, ExplainedStep>> steps;
  int chains = 0;
  // The keys are in the order that the plans run. The plan of a short last micro-batch is skipped,
  // since it has the same steps.
  for (const auto& [key, plan] : fit.plans) {
    if ((key.size != 0 && key.size != fit.micro_batch_size) ||
        key.role == PlanKey::keep_gradients || key.role == PlanKey::features)
      continue;
    for (std::size_t i = 0; i < plan.steps.size(); ++i) {
      const Step& step = plan.steps[i];
      ExplainedStep explained{step.layer,
                              name(step.problem),
                              step.kernel.name,
                              step.problem.outputs[0].dimensions(),
                              0,
                              step.kernel.workspace_bytes,
                              flops(step.problem),
                              i >= plan.first_repeated,
                              {},
                              name_of(step.phase)};
      if (step.chain) {
        if (std::cmp_equal(step.together.first, i)) ++chains;
        explained.chain = chains;
        explained.strips = step.chain->strips.count();
      }
      for (const TensorType& output : step.problem.outputs) explained.bytes += device.bytes(output);
      for (const Kernel& kernel : step.passed_over)
        explained.passed_over.push_back({kernel.name, kernel.workspace_bytes});
      steps.emplace_back(&step, std::move(explained));
    }
  }
  return steps;
}

Explanation explain(const NetworkState& model, DType pixels, const ExplainOptions& options) {
  if (options.task == PlanPurpose::mc_dropout) model.require_dropout();
  const UpdateRule recipe({.optimizer = options.optimizer, .momentum = options.momentum});
  const int batch = options.batch_size;
  const Workload workload =
      options.task == PlanPurpose::train
          ? training_workload(
                model, recipe,
                {.batch_size = batch, .batches = {batch}, .pixels = pixels, .summarized = {batch}},
                options.device.split_batchnorm)
          : inference_workload(model,
                               options.task == PlanPurpose::predict ? Mode::evaluate : Mode::sample,
                               pixels, {batch}, batch);
  OpenDevice open = open_device(options.device);
  const Fit fit = fit_into_memory(workload, open);

  Explanation explanation{open.info, {}, memory_uses(fit, *open.device), 0, fit.micro_batch_size};
  for (const MemoryUse& use : explanation.memory) explanation.peak_bytes += use.bytes;
  for (const auto& [step, explained] : explain_steps(fit, *open.device))
    explanation.steps.push_back(explained);
  if (options.draw) {
    const PlanKey key = options.task == PlanPurpose::train
                            ? PlanKey{PlanKey::gradients, fit.micro_batch_size, batch}
                            : PlanKey{PlanKey::inference, fit.micro_batch_size};
    explanation.svg = draw_plan(fit.plans.at(key), *open.device);
  }
  return explanation;
}

}  // namespace convlet
