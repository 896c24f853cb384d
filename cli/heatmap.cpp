#include <fmt/core.h>

#include <memory>

#include "cli/predict_flags.h"
#include "runtime/system/text.h"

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
  const Heatmaps result = models.front().heatmaps(command.inputs, options, command.wanted);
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

  const Model& model = models.front();
  const std::vector<std::string>& classes =
      model.classes().empty() ? model.target_names() : model.classes();
  Json json = device_json(result.device);
  json.update({{"output", output}, {"layer", result.layer}, {"maps", Json::array()}});
  std::string text;
  for (std::size_t i = 0; i < result.predictions.size(); ++i) {
    const Prediction& prediction = result.predictions[i];
    const int c = result.classes[i];
    const bool is_number = !prediction.estimates.empty();
    const double value = is_number ? prediction.estimates[c].mean : prediction.probabilities[c];
    json["maps"].push_back({{"input", prediction.input},
                            {is_number ? "target" : "class", classes[c]},
                            {is_number ? "mean" : "probability", value}});
    if (i < result.pictured)
      text += fmt::format("row {:<3}{}: {} ({})\n", i + 1, printable(prediction.input, 500),
                          printable(classes[c]),
                          is_number ? format_metric(value) : fmt::format("{:.1f}%", 100 * value));
  }
  print_result(
      flags.common.json
          ? to_text(json)
          : fmt::format(
                "{}saved {}: each image, what speaks for that {} in layer {}{}\n", text, output,
                model.classes().empty() ? "number" : "class", result.layer,
                result.disagreement.values().empty() ? "" : ", and where the passes disagree"));
}

}  // namespace

void declare_heatmap(Command program) {
  const auto heatmap = std::make_shared<HeatmapCommand>();
  Command command =
      program.subcommand("heatmap", "Show where in an image the model sees its class (HiResCAM)",
                         "convlet heatmap model.safetensors seven.png --mc-samples 50");
  heatmap->flags.declare(command);
  command.positionals("INPUT", heatmap->inputs, "Image files, folders of them, or data sets");
  command.text({"-o,--output", "FILE.png", "(default: heatmap.png)"}, heatmap->output);
  command.text({"--class", "NAME",
                "Show what speaks for this class, label or target (default: the predicted one)"},
               heatmap->wanted.class_name);
  command.text(
      {"--layer", "NAME", "Whose result to weigh (default: the last with a height and width)"},
      heatmap->wanted.layer);
  command.text({"--save-maps", "FILE.npy", "Save the maps at that layer's size, for NumPy"},
               heatmap->maps_file);
  command.on_run([heatmap] { run(*heatmap); });
}

}  // namespace convlet::cli
