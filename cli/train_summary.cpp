#include <fmt/ranges.h>

#include "cli/train.h"
#include "runtime/system/text.h"

namespace convlet::cli {
namespace {

/// As one word of a command.
std::string shell_word(std::string text) {
  if (text.starts_with('-')) text.insert(0, "./");
  const auto is_plain = [](unsigned char c) {
    return c > 127 || std::isalnum(c) != 0 || contains("_-./:+", std::string(1, c));
  };
  if (std::ranges::all_of(text, is_plain)) return text;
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

void add(std::string& command, const char* flag, const std::string& value) {
  if (!value.empty()) command += fmt::format(" {} {}", flag, shell_word(value));
}

std::string data_words(const TrainFlags& flags) {
  std::string source = shell_word(flags.data.source);
  add(source, "--label-column", flags.data.columns.label);
  add(source, "--image-column", flags.data.columns.image);
  if (flags.data.skip_bad_files) source += " --skip-bad-files";
  return source;
}

Advice advice_for(const TrainFlags& flags, const Dataset& data, const TrainSummary& summary) {
  std::string source = data_words(flags);
  add(source, "--target", fmt::format("{}", fmt::join(flags.data.columns.target, ",")));
  std::string again = "convlet train " + source;
  add(again, "--model", flags.setup.model);
  add(again, "--weights", flags.setup.creating.weights.string());
  add(again, "--head", flags.setup.creating.head);
  add(again, "--freeze", fmt::format("{}", fmt::join(flags.setup.freeze, ",")));
  if (flags.data.shape) add(again, "--input-shape", flags.data.shape->to_string());
  add(again, "--class-names", fmt::format("{}", fmt::join(flags.data.class_names, ",")));
  if (flags.data.augmentation) add(again, "--augment", flags.data.augmentation->to_string());
  if (flags.data.resize)
    add(again, "--resize", flags.data.resize == Resize::crop ? "crop" : "stretch");
  if (flags.data.invert.value_or(false)) again += " --invert";
  if (flags.setup.creating.normalize) again += " --normalize";
  if (flags.setup.pretrained) again += " --pretrained";
  if (flags.setup.offline) again += " --offline";
  const TrainOptions& recipe = flags.setup.training;
  if (flags.data.objective) add(again, "--objective", to_string(*flags.data.objective));
  if (recipe.learning_rate) add(again, "--lr", fmt::format("{}", *recipe.learning_rate));
  if (flags.setup.batch_size) add(again, "--batch-size", std::to_string(*flags.setup.batch_size));
  if (recipe.seed != 0) add(again, "--seed", std::to_string(recipe.seed));
  if (recipe.members > 1) add(again, "--members", std::to_string(recipe.members));
  add(again, "-o",
      std::filesystem::path(flags.output).replace_extension("next.safetensors").string());
  const int epochs = std::max(3 * flags.setup.training.epochs.value_or(20), 10);

  switch (summary.next) {
    case NextStep::folds:
      if (const auto& given = flags.setup.training.epochs)
        add(again, "--epochs", std::to_string(*given));
      return {again + " --folds 5", "to measure on every sample, as these are too few"};
    case NextStep::augment:
      return {fmt::format("{} --augment {} --epochs {}", again,
                          data.shape().channels == 3 ? "crop,flip" : "shift", epochs),
              "to overfit less"};
    case NextStep::more_epochs:
      return {fmt::format("{} --epochs {}", again, epochs),
              "as it has not yet learnt the training images"};
    case NextStep::audit:
      return {"convlet audit " + source + " --report audit.html", "to look for wrong labels"};
    case NextStep::report: break;
  }
  return {fmt::format("convlet evaluate {} {}{} --report report.html", shell_word(flags.output),
                      source, summary.split == Split::test ? "" : " --split validation"),
          "to see its mistakes, and how sure it is"};
}

}  // namespace

void print_summary(const TrainFlags& flags, const Dataset& data, const TrainSummary& summary) {
  const auto note = [&](const std::string& line) { print_note(flags.common, line); };
  note(fmt::format("result  {:.1f}% of {} {} {} are right (95% interval: {:.1f} to {:.1f}%)",
                   100 * summary.accuracy, with_commas(summary.images),
                   word_for(summary.split, splits), samples_in(data.table()), 100 * summary.low,
                   100 * summary.high));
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
  const std::string both = shell_word(flags.output) + " " + data_words(flags);
  const bool has_numbers = model.objective() == ObjectiveKind::regression;
  note(fmt::format("next    to see its errors, and then to fit {}:",
                   has_numbers ? "intervals that hold" : "a threshold for each label"));
  note(fmt::format("        convlet evaluate {}{} --report report.html", both,
                   split == Split::test ? "" : " --split validation"));
  note("        convlet calibrate " + both);
}

Json summary_json(const TrainFlags& flags, const Dataset& data, const TrainSummary& summary) {
  return {{"split", word_for(summary.split, splits)},
          {"images", summary.images},
          {"accuracy", summary.accuracy},
          {"interval", {summary.low, summary.high}},
          {"weakest_class", data.classes().at(summary.weakest_class)},
          {"weakest_recall", 1.0 * summary.weakest_right / summary.weakest_images},
          {"overfits", summary.overfits},
          {"next", advice_for(flags, data, summary).command}};
}

}  // namespace convlet::cli
