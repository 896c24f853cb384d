#include <fmt/core.h>

#include <memory>

#include "cli/predict_flags.h"

namespace convlet::cli {
namespace {

struct HeatmapCommand {
  PredictFlags flags;
  std::vector<std::string> inputs;
  HeatmapOptions wanted;
  std::string output;
  std::string maps_file;
};

void run(const HeatmapCommand& command) {
  const PredictFlags& flags = command.flags;
  const std::string output = command.output.empty() ? "heatmap.png" : command.output;
  const std::vector<Output> outputs{{output, OutputKind::heat_maps},
                                    {command.maps_file, OutputKind::map_array}};
  flags.claim(outputs, command.inputs);
  const std::vector<Model> models = flags.load_models();
  PredictOptions options = flags.options(models);
  options.device.processes = nullptr;
  options.on_files_read = [&](const std::vector<std::string>& files) {
    flags.claim(outputs, files);
  };
  const Heatmaps result = models.front().heatmaps({command.inputs}, options, command.wanted);
  print_device(flags.common, result.device);
  write_output(output, OutputKind::heat_maps, result.png);
  if (!command.maps_file.empty()) {
    result.maps.save_npy(command.maps_file);
    record_output(command.maps_file, OutputKind::map_array);
  }
  if (result.pictured < result.predictions.size())
    print_warning(
        fmt::format("{} shows only the first {} of the {} images; --save-maps has them all", output,
                    result.pictured, with_commas(result.predictions.size())));

  Record record = record_of(result, models.front()).add({{"output", output}});
  record.text +=
      fmt::format("saved {}: each image, what speaks for that {} in layer {}{}\n", output,
                  models.front().classes().empty() ? "number" : "class", result.layer,
                  result.disagreement.values().empty() ? "" : ", and where the passes disagree");
  print_record(flags.common, record);
}

}  // namespace

void declare_heatmap(Command program) {
  const auto heatmap = std::make_shared<HeatmapCommand>();
  Command command =
      program.subcommand("heatmap", "Show where in an image the model sees its class (HiResCAM)",
                         "convlet heatmap model.safetensors seven.png --mc-samples 50");
  heatmap->flags.declare(command);
  command.positionals("INPUT", heatmap->inputs, "Image files, folders of them, or data sets");
  command.text({"-o,--output", "FILE.png", "Where to save the picture (default: heatmap.png)"},
               heatmap->output);
  command.text({"--class", "NAME",
                "Show what speaks for this class, label or target (default: the predicted one)"},
               heatmap->wanted.class_name);
  command.text({"--layer", "NAME", "The layer to map (default: the last with a height and width)"},
               heatmap->wanted.layer);
  command.text({"--save-maps", "FILE.npy", "Save the maps at the size of --layer, for NumPy"},
               heatmap->maps_file);
  command.on_run([heatmap] { run(*heatmap); });
}

}  // namespace convlet::cli
