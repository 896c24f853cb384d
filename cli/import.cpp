// The importers are Python, where their formats' own libraries are. This only starts them.
#include <filesystem>

#include "cli/command.h"
#include "runtime/system/child_process.h"
#include "runtime/system/platform.h"

namespace convlet::cli {

void run_importer(std::vector<std::string> arguments) {
  const std::filesystem::path name = on_windows ? "convlet-import.exe" : "convlet-import";
  arguments.insert(arguments.begin(), "");
  for (const auto& program : {std::filesystem::path(this_program()).parent_path() / name, name}) {
    arguments[0] = program.string();
    hand_over_to(arguments);
  }
  throw Error(
      "importing needs Convlet's Python package, whose convlet-import is not on the PATH; "
      "install its wheel as docs/reference/installing.md says, or activate the environment that "
      "has it");
}

void declare_import(Command program) {
  program.subcommand("import", "Convert a Keras, ONNX or PyTorch model, or a container of data",
                     "convlet import keras_model.h5 -o model.safetensors");
}

}  // namespace convlet::cli
