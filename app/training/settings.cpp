#include "app/training/settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/options/table.h"
#include "app/tasks/registry.h"
#include "runtime/engine/sharing.h"
#include "runtime/plan/chain.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

Metadata hyperparameter_settings(TrainPlan plan) {
  Metadata settings;
  for (const Option& one : options_of(plan))
    if (!one.may_change_on_resume) settings[one.field] = one.text();
  return settings;
}

/// Earlier releases named each setting by its flag, and left out those that were off.
Metadata from_flag_names(Metadata old) {
  static const Metadata renamed{{"--lr", "learning_rate"},
                                {"--augment", "augmentation"},
                                {"--input-shape", "shape"},
                                {"--no-shuffle", "shuffle"}};
  old.erase("--hold-out-seed");  // the partition follows it; see StoredRun
  old.try_emplace("--validation-split", "0");
  if (old.contains("--no-shuffle")) old["--no-shuffle"] = "false";
  if (old.contains("--keep-last")) old["--keep-last"] = "true";
  Metadata settings;
  for (const auto& [flag, value] : old) {
    std::string name = flag.starts_with("--") ? flag.substr(2) : flag;
    std::ranges::replace(name, '-', '_');
    settings[renamed.contains(flag) ? renamed.at(flag) : name] = value;
  }
  return settings;
}

}  // namespace

// Stored checkpoints depend on these names and texts. A change needs a step in migrated().
Metadata settings_of(const TrainPlan& plan, const ModelState& model, const Dataset::Impl& data,
                     const Partition& partition) {
  Metadata settings = hyperparameter_settings(plan);
  if (!plan.freeze.empty()) settings["freeze"] = value_text(plan.freeze);
  settings["objective"] = to_string(model.kind());
  settings["shape"] = model.shape().to_string();
  settings["the model"] = plan.model;
  settings["the starting weights"] = model.origin;
  settings["the preprocessing"] = preprocessing_text(model);
  settings["the classes"] = fmt::format("{}", fmt::join(model.targets.names, "\n"));
  if (!partition.has_old_hold_out)
    settings["the split"] = value_text(checksum_of(as_text(partition.validation.indices)));
  for (const Split split : {Split::train, Split::validation}) {
    settings["the data"] += fmt::format("{:08x}{:08x}", data[split].images.checksum(),
                                        checksum_of(as_text(data[split].labels)));
    if (data[split].masks.count() > 0)
      settings["the masks"] += fmt::format("{:08x}", data[split].masks.checksum());
    if (data[split].whole.count() > 0)
      settings["the data"] += fmt::format("{:08x}", data[split].whole.checksum());
    if (!data[split].values.empty())
      settings["the targets"] += fmt::format("{:08x}", checksum_of(as_text(data[split].values)));
  }
  return settings;
}

Metadata migrated(Metadata stored) {
  if (stored.contains("--epochs")) stored = from_flag_names(std::move(stored));
  // An option that was added after the file was written had its default value.
  stored.merge(hyperparameter_settings({}));
  stored.try_emplace("objective", to_string(default_objective));
  return stored;
}

TrainPlan plan_in(const Metadata& settings) {
  TrainPlan plan;
  for (const Option& one : options_of(plan))
    if (settings.contains(one.field)) one.set(settings.at(one.field));
  plan.model = settings.at("the model");
  if (settings.contains("freeze")) plan.freeze = split_list(settings.at("freeze"));
  return plan;
}

std::string differences(Metadata before, Metadata now) {
  for (const auto& [name, value] : now) before.try_emplace(name, "off");
  std::vector<std::string> changes;
  for (const auto& [name, value] : before) {
    if (now.try_emplace(name, "off").first->second == value) continue;
    changes.push_back(name.starts_with("the ")
                          ? printable(name) + " changed"
                          : fmt::format("{} was {} and is {}", option(printable(name)),
                                        printable(value), now[name]));
  }
  return fmt::format("{}", fmt::join(changes, ", "));
}

// Stored checkpoints depend on this text too.
std::string kernel_signature(const Fit& fit, const DeviceInfo& device) {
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
