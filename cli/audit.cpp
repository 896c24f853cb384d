
#include <memory>

#include "cli/data_flags.h"
#include "cli/output.h"

namespace convlet::cli {
namespace {

struct AuditCommand {
  CommonFlags common;
  std::string data;
  SetupOptions setup;
  AuditOptions options;
  std::string output;
  std::string report;
};

void run(AuditCommand command) {
  const Output suspects{command.output, OutputKind::suspects};
  const Output report{command.report, OutputKind::audit_report};
  claim_outputs(command.common, {suspects, report}, {command.data, command.setup.model});
  apply_common_flags(command.setup, command.common);
  const Setup setup = set_up(command.data, command.setup);
  claim_outputs(command.common, {suspects, report}, setup.data.files());
  print_note(command.common, "data    " + setup.data.description());
  command.options.report = !command.report.empty();
  const Audit result = audit(setup, command.options);
  print_device(command.common, result.device);

  if (!command.output.empty()) suspects.save(command.common, suspects_csv(result));
  if (command.options.report) report.save(command.common, result.report);
  print_record(command.common, record_of(result, setup.data));
}

}  // namespace

void declare_audit(Command program) {
  const auto flags = std::make_shared<AuditCommand>();
  Command command =
      program.subcommand("audit", "Find likely wrong labels, and images that are there twice",
                         "convlet audit digits --report audit.html");
  command.positional("DATA", flags->data, data_help);
  command.add(
      flags->setup.training.epochs,
      {.name = "epochs", .help = "Epochs for each fold", .by_default = "as for train", .least = 1});
  command.add(options_of(flags->setup).only({"model", "offline", "recipe", "augment"}) +
              options_of(flags->setup.reading));
  command.text({"-o,--output", "FILE.csv", "Write a row for each suspect"}, flags->output);
  command.text({"--report", "FILE.html", "Write a page that shows the suspects and the duplicates"},
               flags->report);
  command.add(flags->options.folds, {.name = "folds",
                                     .value = "K",
                                     .help = "Folds of cross-validation",
                                     .least = 2,
                                     .most = 1000});
  command.common(flags->common);
  command.overwriting(flags->common);
  command.on_run([flags] { run(*flags); });
}

}  // namespace convlet::cli
