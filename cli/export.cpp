#include <memory>

#include "cli/output.h"

namespace convlet::cli {
namespace {

struct ExportCommand {
  CommonFlags common;
  std::string file;
  std::string output;
  ExportOptions options;
};

void run(const ExportCommand& command) {
  const std::string output =
      command.output.empty()
          ? std::filesystem::path(command.file).replace_extension(".onnx").string()
          : command.output;
  const Model model = Model::load(command.file);
  claim_outputs(command.common, {{output, OutputKind::onnx}}, {command.file});
  if (model.needs_mc_dropout() && !command.options.keep_dropout)
    print_warning(command.file +
                  " needs MC dropout to be accurate; add --keep-dropout, and average many runs");
  model.export_onnx(output, command.options);
  record_output(output, OutputKind::onnx);
  print_result(command.common.json ? to_text({{"output", output}, {"classes", model.classes()}})
                                   : "saved " + output + "\n");
}

}  // namespace

void declare_export(Command program) {
  const auto flags = std::make_shared<ExportCommand>();
  Command command = program.subcommand("export", "Write a trained model as ONNX",
                                       "convlet export model.safetensors -o model.onnx");
  command.positional("FILE", flags->file, "A trained model");
  command.text({"-o,--output", "FILE.onnx", "(default: FILE, with .onnx for its suffix)"},
               flags->output);
  command.toggle("--keep-dropout", flags->options.keep_dropout,
                 "Make each run of the file a pass of MC dropout");
  command.reporting(flags->common);
  command.overwriting(flags->common);
  command.on_run([flags] { run(*flags); });
}

}  // namespace convlet::cli
