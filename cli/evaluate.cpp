#include <fmt/core.h>

#include <memory>

#include "cli/output.h"
#include "cli/predict_flags.h"

namespace convlet::cli {
namespace {

struct EvaluateCommand {
  PredictFlags flags;
  std::string data;
};

void run(const EvaluateCommand& command) {
  const PredictFlags& flags = command.flags;
  const Model model = flags.load_model();
  const Evaluation result = model.evaluate(Dataset::open(command.data), flags.options());
  print_note(flags.common, "device  " + describe(result.device));

  const int passes = flags.given.mc_samples;
  if (flags.common.json) {
    Json json = device_json(result.device);
    json["split"] = word_for(result.split, splits);
    json["images"] = result.images;
    json["mc_samples"] = passes;
    json.update(to_json(result.metrics));
    json["single_pass"] = to_json(result.single_pass);
    return print_result(to_text(json));
  }
  const auto row = [](const std::string& title, const Metrics& metrics) {
    return fmt::format("{:<24}{:>8.2f}%{:>10.4f}\n", title, 100 * metrics.accuracy, metrics.nll);
  };
  const std::string images =
      fmt::format("{} {} images", with_commas(result.images), word_for(result.split, splits));
  print_result(fmt::format("{:<24}{:>9}{:>10}\n", images, "accuracy", "loss") +
               row("single pass", result.single_pass) +
               (passes > 0 ? row(fmt::format("MC dropout, T = {}", passes), result.metrics) : ""));
}

}  // namespace

void declare_evaluate(Command program) {
  const auto evaluate = std::make_shared<EvaluateCommand>();
  Command command =
      program.subcommand("evaluate", "Measure a model's accuracy and loss on labelled data",
                         "convlet evaluate model.safetensors digits --mc-samples 50");
  evaluate->flags.declare(command);
  command.positional("DATA", evaluate->data, "A folder of IDX files, or the built-in 'digits'");
  command.on_run([evaluate] { run(*evaluate); });
}

}  // namespace convlet::cli
