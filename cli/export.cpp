#include <memory>
#include <nlohmann/json.hpp>

#include "cli/output.h"

namespace convlet::cli {
namespace {

struct ExportCommand {
  CommonFlags common;
  std::string file;
  std::string output;
  ExportOptions options{.on_warning = print_warning};
};

void run(const ExportCommand& command) {
  const std::string output =
      command.output.empty()
          ? std::filesystem::path(command.file).replace_extension(".onnx").string()
          : command.output;
  const Model model = Model::load(command.file);
  claim_outputs(command.common, {{output, OutputKind::onnx}}, {command.file});
  const ExportResult result = model.export_onnx(output, command.options);
  record_output(output, OutputKind::onnx);
  if (!command.common.json) {
    print_result((command.common.quiet ? "" : result.instructions) + "saved " + output + "\n");
    return;
  }
  nlohmann::ordered_json json{{"output", output}, {"classes", model.classes()}};
  for (const char* key : {"preprocessing", "data_spec", "calibration"})
    if (result.metadata.contains(key))
      json[key] = nlohmann::ordered_json::parse(result.metadata.at(key));
  print_result(json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

}  // namespace

void declare_export(Command program) {
  const auto flags = std::make_shared<ExportCommand>();
  Command command = program.subcommand("export", "Write a trained model as ONNX",
                                       "convlet export model.safetensors -o model.onnx");
  command.positional("FILE", flags->file, "A trained model");
  command.text({"-o,--output", "FILE.onnx",
                "Where to save it (default: the model file, with .onnx for its suffix)"},
               flags->output);
  command.toggle("--keep-dropout", flags->options.keep_dropout,
                 "Make each run of the file a pass of MC dropout");
  command.toggle("--raw-input", flags->options.raw_input,
                 "Take decoded pixels of any size, and resize and scale them in the file");
  command.reporting(flags->common);
  command.overwriting(flags->common);
  command.on_run([flags] { run(*flags); });
}

}  // namespace convlet::cli
