#include "runtime/system/machine.h"
#include "training/batches.h"
#include "training/devices.h"
#include "training/model_impl.h"
#include "training/recipe.h"

namespace convlet {
namespace {

void append_steps(const Plan& plan, const Device& device, std::vector<ExplainedStep>& steps) {
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    const Step& step = plan.steps[i];
    std::size_t bytes = 0;
    for (const TensorType& output : step.problem.outputs) bytes += device.bytes(output);
    steps.push_back({step.layer, name(step.problem), step.kernel.name,
                     step.problem.outputs[0].dimensions(), bytes, step.kernel.workspace_bytes,
                     flops(step.problem), i >= plan.first_repeated});
  }
}

std::vector<MemoryUse> memory_uses(const RegionBytes& bytes, bool training) {
  const auto of = [&](Region region) { return bytes[static_cast<std::size_t>(region)]; };
  const std::size_t weights = of(Region::parameters) + of(Region::statistics);
  std::vector<MemoryUse> uses{
      {"activations and workspace", of(Region::arena)},
      {"weights", weights},
      {"gradients", of(Region::gradients)},
      {"optimizer state", of(Region::optimizer)},
      // The batch is gathered in one buffer and copied to another.
      {"batch", 2 * of(Region::images) + of(Region::labels) + of(Region::results)},
      {"weights of the last epoch", training ? weights : 0},
      {"program and model", resident_bytes()}};
  std::erase_if(uses, [](const MemoryUse& use) { return use.bytes == 0; });
  return uses;
}

}  // namespace

Explanation Model::explain(const ExplainOptions& options) const {
  const OpenDevice open = open_device(options.device);
  Device& device = *open.device;
  const Mode mode = options.task == Task::train     ? Mode::train
                    : options.task == Task::predict ? Mode::evaluate
                                                    : Mode::sample;
  if (mode == Mode::sample) impl_->require_dropout();

  Explanation explanation{open.info, {}, {}};
  const Plan plan =
      make_plan(batch_graph(impl_->architecture, mode, options.batch_size, DType::u8), device);
  append_steps(plan, device, explanation.steps);
  RegionBytes bytes = plan.region_bytes;
  if (mode == Mode::train) {
    const Recipe recipe({.optimizer = options.optimizer, .momentum = options.momentum});
    const Plan update = make_plan(recipe.update_graph(impl_->outline.parameter_size), device);
    append_steps(update, device, explanation.steps);
    bytes = shared(bytes, update.region_bytes);
  }
  explanation.memory = memory_uses(bytes, mode == Mode::train);
  for (const MemoryUse& use : explanation.memory) explanation.peak_bytes += use.bytes;
  return explanation;
}

}  // namespace convlet
