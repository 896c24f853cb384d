#include <fmt/core.h>

#include <memory>

#include "app/system/output_lock.h"
#include "cli/figures.h"
#include "cli/mpi_group.h"
#include "cli/predict_flags.h"
#include "runtime/system/text.h"

namespace convlet::cli {
namespace {

struct CalibrateCommand {
  PredictFlags flags;
  std::string data;
  std::string output;
  CalibrateOptions options{.confusion_matrix = false};
};

Json result_json(const CalibrateResult& result, const std::string& output) {
  const auto figures = [](const Assessment& assessment) {
    if (assessment.classes.empty()) return figures_json(assessment);
    return Json{{"nll", assessment.nll}, {"brier", assessment.brier}, {"ece", assessment.ece}};
  };
  Json json = device_json(result.device);
  json.update({{"output", output},
               {"split", word_for(result.split, splits)},
               {"images", result.temperature_images + result.threshold_images},
               {"left_out", result.left_out},
               {"out_of_fold", result.out_of_fold},
               {"temperature_images", result.temperature_images},
               {"threshold_images", result.threshold_images},
               {"mc_samples", result.calibration.mc_samples},
               {"temperature", result.calibration.temperature},
               {"coverage", result.calibration.coverage},
               {"threshold", result.calibration.threshold},
               {"min_probability", 1 - result.calibration.threshold},
               {"before", figures(result.before)},
               {"after", figures(result.after)}});
  if (!result.calibration.thresholds.empty()) json["thresholds"] = result.calibration.thresholds;
  if (!result.calibration.widths.empty()) json["widths"] = result.calibration.widths;
  if (result.before.classes.empty())
    for (const char* key : {"temperature", "temperature_images", "threshold", "min_probability"})
      json.erase(key);
  return json;
}

/// "validation rows"
std::string samples_text(const CalibrateResult& result, const Model& model) {
  const std::string kind = result.out_of_fold             ? "out-of-fold"
                           : result.split == Split::train ? "unseen"
                                                          : word_for(result.split, splits);
  return kind + " " + samples_in(model.data_spec().table);
}

std::string classes_text(const CalibrateResult& result, const Model& model) {
  const Calibration& calibration = result.calibration;
  const std::string temperature =
      calibration.temperature == 1
          ? fmt::format(
                "the temperature stays 1, since no other lowers the cross-validated loss of {} "
                "{}\n",
                with_commas(result.temperature_images + result.threshold_images),
                samples_text(result, model))
          : fmt::format(
                "temperature {:.3f}, from {} {}\n"
                "on {} others, loss goes from {:.4f} to {:.4f} and ECE from {:.4f} to {:.4f}\n",
                calibration.temperature, with_commas(result.temperature_images),
                samples_text(result, model), with_commas(result.threshold_images),
                result.before.nll, result.after.nll, result.before.ece, result.after.ece);
  return fmt::format(
      "{}for {:g}% coverage, a prediction set takes the most probable class, and any with a "
      "probability from {:.4g} up\n",
      temperature, 100 * calibration.coverage, 1 - calibration.threshold);
}

std::string targets_text(const CalibrateResult& result, const Model& model) {
  const Calibration& calibration = result.calibration;
  std::string text =
      fmt::format("fitted to {} {}, and measured on the same\nbefore  {}\nafter   {}\n",
                  with_commas(result.threshold_images), samples_text(result, model),
                  figures_line(result.before), figures_line(result.after));
  auto name = model.target_names().begin();
  for (const double threshold : calibration.thresholds)
    text +=
        fmt::format("{} applies above a probability of {:.3g}\n", printable(*name++), threshold);
  for (const double width : calibration.widths)
    text += fmt::format("for {:g}% coverage, the interval of {} is its mean ± {:.3g} std\n",
                        100 * calibration.coverage, printable(*name++), width);
  return text;
}

void run(const CalibrateCommand& command) {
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

  if (flags.common.json) return print_result(to_text(result_json(result, output)));
  std::string text = model.objective() == ObjectiveKind::classification
                         ? classes_text(result, model)
                         : targets_text(result, model);
  if (result.left_out > 0)
    text += fmt::format(
        "{} {} are left out, since the model was trained on them or on their duplicates or "
        "groups\n",
        with_commas(result.left_out), samples_in(model.data_spec().table));
  if (const int passes = result.calibration.mc_samples; passes > 0)
    text += fmt::format("the calibration is for {} passes, which are now the model's default\n",
                        passes);
  print_result(fmt::format("{}saved {}\n", text, output));
}

}  // namespace

void declare_calibrate(Command program) {
  const auto calibrate = std::make_shared<CalibrateCommand>();
  Command command = program.subcommand(
      "calibrate", "Fit a model's confidence, thresholds or intervals to held-out samples",
      "convlet calibrate model.safetensors digits --mc-samples 50 --coverage 0.99");
  calibrate->flags.declare(command);
  command.positional("DATA", calibrate->data,
                     "The data that the model was trained on, or other labelled images");
  command.add(calibrate->options.coverage, {.name = "coverage", .value = "F", .help = "Fraction of sets or intervals that should contain the truth", .below = 1});
  command.text({"-o,--output", "FILE", "Where to save the model (default: over FILE)"},
               calibrate->output);
  command.on_run_in_every_rank([calibrate] { run(*calibrate); });
}

}  // namespace convlet::cli
