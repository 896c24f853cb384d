#include <fmt/ranges.h>

#include "cli/train.h"
#include "runtime/system/text.h"

namespace convlet::cli {
namespace {

/// As one word of a command.
std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return c > 127 || std::isalnum(c) != 0 || contains("_-./:+", std::string(1, c));
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
#ifdef _WIN32
  return '"' + text + '"';
#else
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return quoted + "'";
#endif
}

struct Advice {
  std::string command;
  const char* reason;
};

std::string path_word(const std::string& path) {
  return shell_word(path.starts_with('-') ? "./" + path : path);
}

/// The run's flags that `command` takes too, but for those about its outputs and for the `replaced`
/// ones.
std::string flags_for(const std::string& command, const TrainFlags& flags,
                      std::initializer_list<std::string_view> replaced = {}) {
  std::string words;
  for (const auto& [name, value, commands] : flags.given) {
    if (std::ranges::count(commands, command) == 0 || is_one_of(name, replaced) ||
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

/// A free name. With no -o, `train` keeps the earlier model by itself.
std::string next_output_flag(const TrainFlags& flags) {
  if (std::ranges::count(flags.given, "--output", &GivenFlag::name) == 0) return {};
  for (int number = 1;; ++number) {
    const auto path = std::filesystem::path(flags.output)
                          .replace_extension(fmt::format("next{}.safetensors",
                                                         number > 1 ? std::to_string(number) : ""));
    if (std::error_code ignored; !exists(path, ignored)) return " -o " + path_word(path.string());
  }
}

Advice advice_for(const TrainFlags& flags, const Dataset& data, const TrainSummary& summary) {
  const std::string source = path_word(flags.data);
  const auto again = [&](std::initializer_list<std::string_view> replaced) {
    return fmt::format("convlet train {}{}{}", source, flags_for("train", flags, replaced),
                       next_output_flag(flags));
  };
  const int epochs = std::max(3 * flags.setup.training.epochs.value_or(20), 10);

  switch (summary.next) {
    case NextStep::folds:
      return {again({}) + " --folds 5", "to measure on every sample, as these are too few"};
    case NextStep::augment:
      return {fmt::format("{} --augment {} --epochs {}", again({"--augment", "--epochs"}),
                          data.shape().channels == 3 ? "crop,flip" : "shift", epochs),
              "to overfit less"};
    case NextStep::more_epochs:
      return {fmt::format("{} --epochs {}", again({"--epochs"}), epochs),
              "as it has not yet learnt the training images"};
    case NextStep::audit:
      // It takes no weights, and a base without them would learn from scratch.
      return {fmt::format("convlet audit {}{} --report audit.html", source,
                          flags_for("audit", flags, {"--model", "--epochs", "--augment"})),
              "to look for wrong labels"};
    case NextStep::calibrate:
      return {command_on_model("calibrate", flags), "to fit prediction sets to the folds' results"};
    case NextStep::report: break;
  }
  return {report_command(flags, summary.split), "to see its mistakes, and how sure it is"};
}

}  // namespace

void print_summary(const TrainFlags& flags, const Dataset& data, const TrainSummary& summary,
                   std::span<const Leakage> leakage) {
  const auto note = [&](const std::string& line) { print_note(flags.common, line); };
  note(fmt::format("result  {:.1f}% of {} {} {}{} are right (95% interval: {:.1f} to {:.1f}%)",
                   100 * summary.accuracy, with_commas(summary.images),
                   summary.out_of_fold ? "out-of-fold" : word_for(summary.split, splits),
                   samples_in(data.table()),
                   summary.groups < summary.images
                       ? fmt::format(" in {} groups", with_commas(summary.groups))
                       : "",
                   100 * summary.low, 100 * summary.high));
  for (const Leakage& one : leakage)
    if (one.split == summary.split && one.interval)
      note(fmt::format(
          "        without the {} that leak from training, {:.1f}% are ({:.1f} to {:.1f}%)",
          with_commas(one.shared), 100 * one.metrics.at(0).value, 100 * one.interval->first,
          100 * one.interval->second));
    else if (one.split == summary.split)
      note("        but all of them leak from training, so that does not hold for new data");
  if (summary.weakest_right < summary.weakest_images)
    note(fmt::format("        the weakest class is {}, with {} of {} right",
                     printable(data.classes().at(summary.weakest_class)),
                     with_commas(summary.weakest_right), with_commas(summary.weakest_images)));
  if (summary.overfits)
    note(fmt::format("        it overfits: {:.1f}% of the training {} are right",
                     100 * summary.training_accuracy, samples_in(data.table())));
  const Advice advice = advice_for(flags, data, summary);
  note(fmt::format("next    {}:", advice.reason));
  note("        " + advice.command);
}

void print_next_for_targets(const TrainFlags& flags, const Model& model, Split split) {
  const auto note = [&](const std::string& line) { print_note(flags.common, line); };
  const bool has_numbers = model.objective() == ObjectiveKind::regression;
  note(fmt::format("next    to see its errors, and then to fit {}:",
                   has_numbers ? "intervals that hold" : "a threshold for each label"));
  note("        " + report_command(flags, split));
  note("        " + command_on_model("calibrate", flags));
}

Json summary_json(const TrainFlags& flags, const Dataset& data, const TrainSummary& summary) {
  return {{"split", word_for(summary.split, splits)},
          {"images", summary.images},
          {"groups", summary.groups},
          {"out_of_fold", summary.out_of_fold},
          {"accuracy", summary.accuracy},
          {"interval", {summary.low, summary.high}},
          {"weakest_class", data.classes().at(summary.weakest_class)},
          {"weakest_recall", 1.0 * summary.weakest_right / summary.weakest_images},
          {"overfits", summary.overfits},
          {"next", advice_for(flags, data, summary).command}};
}

}  // namespace convlet::cli
