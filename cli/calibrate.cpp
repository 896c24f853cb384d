
#include <memory>

#include "app/system/output_lock.h"
#include "cli/mpi_group.h"
#include "cli/predict_flags.h"

namespace convlet::cli {
namespace {

struct CalibrateCommand {
  PredictFlags flags;
  std::string data;
  std::string output;
  CalibrateOptions options{.confusion_matrix = false};
};

void run(const CalibrateCommand& command) {
  if (command.options.coverage == 0) throw UsageError("--coverage must be above 0, such as 0.9");
  const PredictFlags& flags = command.flags;
  const std::string& output = command.output.empty() ? flags.file : command.output;
  std::vector<Model> models = flags.load_models();
  claim_outputs(flags.common, {{output, OutputKind::model}}, {command.data});
  Model& model = models.front();
  const CalibrateResult result = model.calibrate(
      flags.open(command.data, model, Split::validation, {output, OutputKind::model}),
      flags.options(models), command.options);
  print_device(flags.common, result.device);
  if (rank() > 0) return;
  if (flags.common.overwrite || real_path(output) == real_path(flags.file))
    model.save(output);
  else
    model.save_keeping_earlier(output, print_warning);

  Record record = record_of(result, model).add({{"output", output}});
  record.text += "saved " + output + "\n";
  print_record(flags.common, record);
}

}  // namespace

void declare_calibrate(Command program) {
  const auto calibrate = std::make_shared<CalibrateCommand>();
  Command command = program.subcommand(
      "calibrate", "Fit a model's confidence, sets or intervals, and its decision rules",
      "convlet calibrate model.safetensors digits --mc-samples 50 --coverage 0.99");
  calibrate->flags.declare(command);
  command.positional("DATA", calibrate->data,
                     "The data that the model was trained on, or other labelled images");
  command.add(options_of(calibrate->options));
  command.text({"-o,--output", "FILE", "Where to save the model (default: over FILE)"},
               calibrate->output);
  command.on_run_in_every_rank([calibrate] { run(*calibrate); });
}

}  // namespace convlet::cli
