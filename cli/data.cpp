
#include <memory>

#include "cli/data_flags.h"
#include "cli/output.h"

namespace convlet::cli {
namespace {

struct DataCommand {
  CommonFlags common;
  std::string data;
  DatasetOptions reading{.need_labels = false};
  Augmentation augmentation;
  std::string arrays;
  std::string preview;
  std::string spec;
};

void run(const DataCommand& command) {
  const std::vector<Output> outputs{{command.arrays, OutputKind::data_arrays},
                                    {command.preview, OutputKind::picture},
                                    {command.spec, OutputKind::data_spec}};
  claim_outputs(command.common, outputs, {command.data});
  // An export keeps photos small.
  const DatasetOptions& reading = command.reading;
  const Dataset data = open_data(
      command.data, command.arrays.empty() ? as_for_training(reading) : reading, command.common);
  claim_outputs(command.common, outputs, data.files());
  if (!command.arrays.empty()) data.save_npz(command.arrays);
  if (!command.spec.empty()) data.spec().save(command.spec);
  if (!command.preview.empty())
    data.save_preview(command.preview, command.augmentation, command.common.seed);
  for (const Output& output : outputs)
    if (!output.path.empty()) output.record();
  print_record(command.common, record_of(data));
  for (const Output& output : outputs)
    if (!output.path.empty()) print_note(command.common, "saved " + output.path);
}

}  // namespace

void declare_data(Command program) {
  const auto flags = std::make_shared<DataCommand>();
  Command command = program.subcommand(
      "data", "Count a data set's images, and show them as training would see them",
      "convlet data digits --augment shift,rotate --preview sheet.png");
  command.positional("DATA", flags->data, data_help);
  command.add(options_of(flags->reading));
  command.add(flags->augmentation, "augment");
  command.text({"--export", "FILE.npz", "Save the images and labels for NumPy"}, flags->arrays);
  command.text({"--preview", "FILE.png",
                "Save a sheet with a row of images for each class, or with their masks"},
               flags->preview);
  command.text({"--save-spec", "FILE.json", "Save how the data was read, to edit and give as DATA"},
               flags->spec);
  command.common(flags->common);
  command.overwriting(flags->common);
  command.on_run([flags] { run(*flags); });
}

}  // namespace convlet::cli
