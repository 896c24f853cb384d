#include "cli/predict_flags.h"

#include "app/options/reading.h"
#include "cli/data_flags.h"
#include "cli/mpi_group.h"

namespace convlet::cli {

void PredictFlags::declare(Command& command) {
  command.positional("FILE", file, "A trained model");
  command.add(
      shape,
      {.name = "input_shape", .value = "CxHxW", .help = "The shape that the model must take"});
  command.add(options_of(given).without(
      {"seed", "calibration", "unknown", "select", "strategy", "save_masks", "uncertainty_map"}));
  command.overwriting(common);
  command.common(common);
}

void PredictFlags::declare_extras(Command& command) {
  command.repeated({"--ensemble", "FILE", "Average with this model too; may be given again"},
                   ensemble);
  command.text({"--save-samples", "FILE.npy", "Save every pass's results, for NumPy"},
               samples_file);
  command.add(options_of(given).only({"calibration"}));
}

void PredictFlags::claim(std::vector<Output> outputs, std::vector<std::string> inputs) const {
  inputs.push_back(file);
  inputs.insert(inputs.end(), ensemble.begin(), ensemble.end());
  outputs.push_back({samples_file, OutputKind::sample_array});
  claim_outputs(common, outputs, inputs);
}

std::vector<Model> PredictFlags::load_models() const {
  std::vector<Model> models;
  models.push_back(Model::load(file));
  check_input_shape(shape, models.front().shape(), file);
  for (const std::string& member : ensemble) models.push_back(Model::load(member));
  return models;
}

PredictOptions PredictFlags::options(const std::vector<Model>& models) const {
  PredictOptions options = given;
  options.seed = common.seed;
  options.device = with_processes(common.device);
  options.ensemble.assign(models.begin() + 1, models.end());
  options.overwrite = common.overwrite;
  options.keep_samples = !samples_file.empty();
  options.on_warning = print_warning;
  if (!common.quiet) options.on_progress = show_loading;
  return options;
}

Dataset PredictFlags::open(const std::string& source, const Model& model, Split default_split,
                           const Output& output, const std::string& by) const {
  DatasetOptions reading = reading_for(model, given);
  reading.by = by;
  reading.ignore_value = given_reading.ignore_value;
  reading.test_only = given.split.value_or(default_split) == Split::test;
  const Dataset data = open_data(source, reading, common);
  claim_outputs(common, {output, {samples_file, OutputKind::sample_array}}, data.files());
  return data;
}

void PredictFlags::save(const Tensor& samples) const {
  if (samples_file.empty()) return;
  samples.save_npy(samples_file);
  record_output(samples_file, OutputKind::sample_array);
  print_note(common, "saved " + samples_file);
}

}  // namespace convlet::cli
