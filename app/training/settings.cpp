#include "app/training/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/engine/sharing.h"
#include "runtime/plan/chain.h"

namespace convlet {

// Checkpoints rely on these names and texts staying the same in every release.
Metadata settings_of(const ModelState& model, const Dataset::Impl& data,
                     const TrainOptions& options, const Run& run) {
  Metadata settings;
  const auto add = [&](const char* name, const auto& value, bool on = true) {
    if (on) settings[name] = fmt::format("{}", value);
  };
  const UpdateRule& recipe = run.recipe();
  add("--epochs", run.epochs());
  add("--batch-size", options.batch_size);
  add("--optimizer",
      std::array{"sgd", "adam", "adamw"}.at(static_cast<std::size_t>(recipe.optimizer)));
  add("--schedule",
      std::array{"constant", "cosine", "one-cycle"}.at(static_cast<std::size_t>(recipe.schedule)));
  add("--lr", recipe.peak_rate);
  add("--momentum", recipe.momentum);
  add("--weight-decay", recipe.weight_decay);
  add("--seed", options.seed);
  add("--validation-split", options.validation_split, !data[Split::validation].has_answers());
  const std::uint64_t hold_out_seed = options.hold_out_seed.value_or(options.seed);
  add("--hold-out-seed", hold_out_seed, hold_out_seed != options.seed);
  add("the split", checksum_of(as_text(run.partition().validation.indices)),
      !run.partition().has_old_hold_out);
  add("--objective", to_string(model.kind()), model.kind() != ObjectiveKind::classification);
  add("--no-shuffle", "on", !options.shuffle);
  add("--augment", options.augmentation.to_string());
  add("--class-weights", "balanced", options.class_weights == ClassWeights::balanced);
  add("--label-smoothing", options.label_smoothing);
  add("--early-stopping", options.early_stopping, options.early_stopping > 0);
  add("--keep-last", "on", options.keep_last);
  add("--freeze", fmt::format("{}", fmt::join(model.architecture.frozen, ",")),
      !model.architecture.frozen.empty());
  add("--input-shape", model.shape().to_string());
  add("the model", model.shape_graph.full_text);
  add("the starting weights", model.origin);
  add("the preprocessing", preprocessing_text(model));
  add("the classes", fmt::format("{}", fmt::join(model.classes.names, "\n")));
  for (const Split split : {Split::train, Split::validation})
    settings["the data"] += fmt::format("{:08x}{:08x}", data[split].images.checksum(),
                                        checksum_of(as_text(data[split].labels)));
  for (const Split split : {Split::train, Split::validation})
    if (!data[split].values.empty())
      settings["the targets"] += fmt::format("{:08x}", checksum_of(as_text(data[split].values)));
  return settings;
}

// Checkpoints hold this text too.
std::string plan_signature(const Fit& fit, const DeviceInfo& device) {
  std::string kernels;
  for (const auto& [key, plan] : fit.plans)
    if (key.role != PlanKey::gather && key.role != PlanKey::features)
      for (const Step& step : plan.steps) {
        kernels += name(step.problem) + step.kernel.name;
        if (step.chain && key.role == PlanKey::gradients)
          kernels += std::to_string(step.chain->strips.count());
      }
  // The number of threads changes no result.
  std::string hardware = device.detail;
  if (const std::size_t end = hardware.find(" thread"); end != std::string::npos) {
    const std::size_t start = hardware.rfind(',', end);
    hardware.erase(start, hardware.find(',', end) - start);
  }
  return fmt::format("{}, pieces of {}, kernels {:08x}", hardware, fit.micro_batch_size,
                     checksum_of(kernels));
}

}  // namespace convlet
