
#include <memory>

#include "cli/mpi_group.h"
#include "cli/predict_flags.h"

namespace convlet::cli {
namespace {

struct EvaluateCommand {
  PredictFlags flags;
  std::string data;
  EvaluateOptions extras{.confusion_matrix = false};
  std::string report;
};

void run(const EvaluateCommand& command) {
  const PredictFlags& flags = command.flags;
  std::vector<std::string> inputs = command.extras.ood;
  inputs.push_back(command.data);
  const Output report{command.report, OutputKind::evaluation_report};
  flags.claim({report}, inputs);
  const std::vector<Model> models = flags.load_models();
  const Model& model = models.front();
  PredictOptions options = flags.options(models);
  options.on_files_read = [&](const std::vector<std::string>& files) {
    flags.claim({report}, files);
  };
  EvaluateOptions extras = command.extras;
  extras.report = !command.report.empty();
  const Evaluation result = model.evaluate(
      flags.open(command.data, model, Split::test, report, extras.by), options, extras);
  print_device(flags.common, result.device);
  if (rank() > 0) return;
  flags.save(result.samples);
  if (!command.report.empty()) report.save(flags.common, result.report);
  print_record(flags.common, record_of(result, model));
}

}  // namespace

void declare_evaluate(Command program) {
  const auto evaluate = std::make_shared<EvaluateCommand>();
  Command command = program.subcommand(
      "evaluate", "Measure a model's accuracy and uncertainty on labelled data",
      "convlet evaluate model.safetensors digits --mc-samples 50 --report report.html");
  evaluate->flags.declare(command);
  command.positional("DATA", evaluate->data, data_help);
  command.repeated({"--ood", "DATA", "Out-of-distribution images, for the OOD metrics"},
                   evaluate->extras.ood);
  command.add(options_of(evaluate->extras));
  command.add(options_of(evaluate->flags.given_reading).only({"ignore_value"}));
  command.text({"--report", "FILE.html", "Write a page of plots that needs no network"},
               evaluate->report);
  evaluate->flags.declare_extras(command);
  command.on_run_in_every_rank([evaluate] { run(*evaluate); });
}

}  // namespace convlet::cli
