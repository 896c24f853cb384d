// The command that `train` suggests running next.
#include <fmt/core.h>

#include <algorithm>

#include "app/training/plan.h"
#include "cli/train.h"
#include "runtime/system/escape.h"
#include "runtime/system/text.h"

namespace convlet::cli {
namespace {

std::string path_word(const std::string& path) {
  return shell_word(path.starts_with('-') ? "./" + path : path);
}

/// The run's flags that `command` also takes, except for output flags and the `replaced` ones.
std::string flags_for(const std::string& command, const TrainFlags& flags,
                      const std::vector<std::string>& replaced = {}) {
  std::string words;
  for (const auto& [name, value, commands] : flags.given) {
    if (std::ranges::count(commands, command) == 0 || std::ranges::count(replaced, name) > 0 ||
        is_one_of(name, {"--output", "--log", "--resume", "--overwrite", "--json", "--quiet"}))
      continue;
    words += " " + name;
    if (value) words += (value->starts_with('-') ? "=" : " ") + shell_word(*value);
  }
  return words;
}

/// "convlet evaluate MODEL DATA ..."
std::string command_on_model(const std::string& command, const TrainFlags& flags) {
  return fmt::format("convlet {} {} {}{}", command, path_word(flags.output), path_word(flags.data),
                     flags_for(command, flags));
}

std::string report_command(const TrainFlags& flags, Split split) {
  return fmt::format("{}{} --report report.html", command_on_model("evaluate", flags),
                     split == Split::test ? "" : " --split validation");
}

/// An -o flag with an unused name. Without -o, `train` keeps the earlier model anyway.
std::string next_output_flag(const TrainFlags& flags) {
  if (std::ranges::count(flags.given, "--output", &GivenFlag::name) == 0) return {};
  for (int number = 1;; ++number) {
    const auto path = std::filesystem::path(flags.output)
                          .replace_extension(fmt::format("next{}.safetensors",
                                                         number > 1 ? std::to_string(number) : ""));
    if (std::error_code ignored; !exists(path, ignored)) return " -o " + path_word(path.string());
  }
}

/// The command that trains with `plan`: this run's flags, and those in which the plan differs.
/// Defaults are not written out, so that they are again chosen to suit the data.
std::string train_command(const TrainFlags& flags, TrainPlan plan) {
  TrainPlan before = given_or_default(flags.setup.training);
  std::vector<std::string> replaced;
  std::string changes;
  for (const Option& one : options_of(plan)) {
    if (one.text() == options_of(before).only({one.name})[0].text()) continue;
    replaced.push_back(one.flag());
    changes += fmt::format(" {} {}", one.flag(), shell_word(one.text()));
  }
  return fmt::format("convlet train {}{}{}{}", path_word(flags.data),
                     flags_for("train", flags, replaced), next_output_flag(flags), changes);
}

}  // namespace

Advice advice_for(const TrainFlags& flags, const Dataset& data, const TrainResult& result) {
  if (!result.summary && !result.evaluation) return {};
  if (!result.summary && result.evaluation->groups == 1)
    return {"to see its errors", {report_command(flags, result.evaluation->split)}};
  if (!result.summary)
    return {
        "to see its errors, and then to calibrate it",
        {report_command(flags, result.evaluation->split), command_on_model("calibrate", flags)}};
  const TrainSummary& summary = *result.summary;
  TrainPlan next = given_or_default(flags.setup.training);
  const int more_epochs = std::max(3 * result.plan.epochs, 10);

  switch (summary.next) {
    case NextStep::folds:
      next.folds = 5;
      return {"to measure on every sample, as these are too few", {train_command(flags, next)}};
    case NextStep::augment:
      next.augmentation = Augmentation::parse(data.shape().channels == 3 ? "crop,flip" : "shift");
      next.epochs = more_epochs;
      return {"to overfit less", {train_command(flags, next)}};
    case NextStep::more_epochs:
      next.epochs = more_epochs;
      return {"as it has not yet learnt the training images", {train_command(flags, next)}};
    case NextStep::audit:
      // `audit` takes no weights, so it would train the same backbone from scratch.
      return {"to look for wrong labels",
              {fmt::format("convlet audit {}{} --report audit.html", path_word(flags.data),
                           flags_for("audit", flags, {"--model", "--epochs", "--augment"}))}};
    case NextStep::calibrate:
      return {"to fit prediction sets to the folds' results",
              {command_on_model("calibrate", flags)}};
    case NextStep::report: break;
  }
  return {"to see its mistakes, and how sure it is", {report_command(flags, summary.split)}};
}

}  // namespace convlet::cli
