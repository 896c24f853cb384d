#include <fmt/core.h>

#include <memory>

#include "cli/data_flags.h"
#include "cli/output.h"

namespace convlet::cli {
namespace {

struct ShowCommand {
  CommonFlags common;
  std::string file;
  std::string layer;
  std::string input;
  int index = 0;
  std::optional<bool> invert;
  bool centring = true;
  std::string output;
};

std::vector<std::string> save_activations(const ShowCommand& command, const Model& model,
                                          const std::string& output) {
  DatasetOptions reading = model.data_options();
  if (command.invert) reading.invert = command.invert;
  if (!command.centring) reading.glyphs.reset();
  reading.need_labels = reading.warn_if_unlabelled = false;
  reading.test_only = true;
  const Dataset data = open_data(command.input, reading, command.common);
  claim_outputs(command.common, {{output, OutputKind::picture}}, data.files());
  return model.save_activations(
      output,
      data.images(data.size(Split::test) > 0 ? Split::test : Split::train, command.index, 1));
}

void run(const ShowCommand& command) {
  const bool filters = command.input.empty();
  if (!filters && !command.layer.empty())
    throw UsageError("--layer is for filters; leave it or --activations out");
  const std::string output = !command.output.empty() ? command.output
                             : filters               ? "filters.png"
                                                     : "activations.png";
  claim_outputs(command.common, {{output, OutputKind::picture}}, {command.file, command.input});
  const Model model = Model::load(command.file);
  std::vector<std::string> rows;
  if (filters)
    model.save_filters(output, command.layer);
  else
    rows = save_activations(command, model, output);
  record_output(output, OutputKind::picture);

  Record record({{"output", output}, {"rows", rows}});
  for (std::size_t i = 0; i < rows.size(); ++i)
    record.text += fmt::format("row {:<3}{}\n", i + 1, rows[i]);
  record.text += "saved " + output + "\n";
  print_record(command.common, record);
}

}  // namespace

void declare_show(Command program) {
  const auto flags = std::make_shared<ShowCommand>();
  Command command =
      program.subcommand("show", "Save a model's filters, or an image's activations, as PNG",
                         "convlet show model.safetensors --activations seven.png");
  command.positional("FILE", flags->file, "A trained model");
  command.text(
      {"--layer", "NAME", "The layer whose filters to show (default: the first that has weights)"},
      flags->layer);
  command.text(
      {"--activations", "INPUT", "Show what each step makes of this image, or of a data set's"},
      flags->input);
  command.add(flags->index, {.name = "index", .help = "Which image of a data set"});
  command.add(flags->invert, "invert");
  command.add(flags->centring, "centring");
  command.text({"-o,--output", "FILE.png",
                "Where to save the picture (default: filters.png or activations.png)"},
               flags->output);
  command.reporting(flags->common);
  command.overwriting(flags->common);
  command.on_run([flags] { run(*flags); });
}

}  // namespace convlet::cli
