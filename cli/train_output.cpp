#include <fmt/core.h>

#include <cmath>

#include "cli/train.h"

namespace convlet::cli {
namespace {

/// Empty if the run stopped before it wrote one.
std::string checkpoint_left(const TrainFlags& flags) {
  std::error_code ignored;
  const std::filesystem::path& path = flags.setup.training.checkpoint;
  return std::filesystem::exists(path, ignored) ? path.string() : "";
}

Json result_json(const TrainFlags& flags, const Dataset& data, const Model& model,
                 const TrainResult& result) {
  Json json = device_json(result.device);
  json["model"] = model.text();
  json["output"] = result.finished ? flags.output : checkpoint_left(flags);
  json["interrupted"] = result.interrupted;
  json["kept_epoch"] = result.kept_epoch;
  json["classes"] = model.classes();
  json["parameters"] = model.parameter_count();
  json["frozen_parameters"] = model.frozen_parameter_count();
  json["epochs"] = Json::array();
  for (const EpochResult& epoch : result.epochs) {
    json["epochs"].push_back({{"epoch", epoch.epoch},
                              {"loss", epoch.loss},
                              {"accuracy", epoch.accuracy},
                              {"seconds", epoch.seconds},
                              {"loading_seconds", epoch.loading_seconds},
                              {"images_per_second", epoch.images_per_second}});
    if (epoch.validation) json["epochs"].back()["validation"] = to_json(*epoch.validation);
  }
  if (result.test) json["test"] = to_json(*result.test);
  if (const auto& sampled = result.mc_dropout) {
    json["mc_dropout"] = {{"split", word_for(sampled->split, splits)},
                          {"mc_samples", sampled->sampling.mc_samples}};
    json["mc_dropout"].update(to_json(sampled->metrics));
  }
  if (result.starting_point) json["starting_point"] = to_json(*result.starting_point);
  if (result.summary) json["summary"] = summary_json(flags, data, *result.summary);
  if (const auto& folds = result.folds) {
    json["folds"] = {{"count", folds->accuracy.values.size()}};
    for (const auto& [name, spread] : {std::pair{"accuracy", folds->accuracy},
                                       {"nll", folds->nll},
                                       {"brier", folds->brier},
                                       {"ece", folds->ece}})
      json["folds"][name] = {
          {"mean", spread.mean}, {"std", spread.standard_deviation}, {"values", spread.values}};
  }
  return json;
}

void warn_if_start_was_better(const TrainFlags& flags, const TrainResult& result) {
  const bool stopped_early = flags.setup.training.early_stopping > 0 && result.kept_epoch > 0;
  if (!result.starting_point || stopped_early || result.kept_epoch == std::ssize(result.epochs))
    return;
  print_warning(
      fmt::format("the last epoch did worse on the validation images than the start ({:.2f}%), so "
                  "{} saved; --keep-last saves it all the same",
                  100 * result.starting_point->accuracy,
                  result.kept_epoch == 0 ? "the starting weights are"
                                         : fmt::format("epoch {} is", result.kept_epoch)));
}

}  // namespace

void print_start(const TrainFlags& flags, const Dataset& data, const Model& model,
                 const TrainStart& start) {
  const auto note = [&](const std::string& line) { print_note(flags.common, line); };
  if (!start.fine_tunes || flags.setup.training.resume) {
    print_device(flags.common, start.device);
    note(fmt::format("data    {}: {} training, {} validation and {} test images of {}, {} classes",
                     flags.data.source, with_commas(start.training_images),
                     with_commas(start.validation_images), with_commas(data.size(Split::test)),
                     data.shape().to_string(), data.classes().size()));
    if (!data.description().empty()) note("        " + data.description());
    if (data.streams())
      note("        too large to keep in memory, so they stream from a scratch file");
  }
  const std::size_t frozen = model.frozen_parameter_count();
  note(fmt::format("model   {} parameters{}", with_commas(model.parameter_count()),
                   frozen > 0 ? ", of which " + with_commas(frozen) + " are frozen" : ""));
  if (start.epochs > 0)
    note(fmt::format("recipe  {}, {} schedule, learning rate {:g}, batches of {}",
                     word_for(start.optimizer, optimizers),
                     word_for(flags.setup.training.schedule, schedules), start.learning_rate,
                     start.batch_size));
  if (start.starting_point)
    note(fmt::format("start   validation {:.2f}%, loss {:.4f}",
                     100 * start.starting_point->accuracy, start.starting_point->nll));
  if (!start.epochs_done.empty() || start.images_done > 0)
    note(fmt::format("resume  after {} epochs and {} images", start.epochs_done.size(),
                     with_commas(start.images_done)));
}

std::string epoch_line(const EpochResult& epoch, int epochs) {
  const std::string validation =
      epoch.validation ? fmt::format("  validation {:6.2f}%", 100 * epoch.validation->accuracy)
                       : "";
  return fmt::format("epoch {:>{}}/{}  loss {:.4f}  accuracy {:6.2f}%{}  {} images/s", epoch.epoch,
                     std::to_string(epochs).size(), epochs, epoch.loss, 100 * epoch.accuracy,
                     validation, with_commas(std::llround(epoch.images_per_second)));
}

std::string log_csv(const std::vector<EpochResult>& epochs) {
  std::string csv =
      "epoch,loss,accuracy,validation_loss,validation_accuracy,seconds,images_per_second\n";
  for (const EpochResult& epoch : epochs)
    csv += fmt::format("{},{},{},{},{:.3f},{:.1f}\n", epoch.epoch, epoch.loss, epoch.accuracy,
                       epoch.validation
                           ? fmt::format("{},{}", epoch.validation->nll, epoch.validation->accuracy)
                           : ",",
                       epoch.seconds, epoch.images_per_second);
  return csv;
}

void print_end(const TrainFlags& flags, const Dataset& data, const Model& model,
               const TrainResult& result) {
  if (result.interrupted)
    print_warning(
        result.finished
            ? fmt::format("stopped before the test; the model is trained, and saved in {}",
                          flags.output)
        : checkpoint_left(flags).empty()
            ? "stopped, with no checkpoint"
            : fmt::format("stopped, and saved in {}; run the same command with --resume to go on",
                          flags.setup.training.checkpoint.string()));
  if (result.finished) warn_if_start_was_better(flags, result);
  if (flags.common.json) return print_result(to_text(result_json(flags, data, model, result)));
  if (result.interrupted) return;
  if (const auto& folds = result.folds)
    print_result(fmt::format(
        "{} folds: accuracy {:.2f}% ± {:.2f}, loss {:.4f} ± {:.4f}, ECE {:.4f} ± {:.4f}\n",
        folds->accuracy.values.size(), 100 * folds->accuracy.mean,
        100 * folds->accuracy.standard_deviation, folds->nll.mean, folds->nll.standard_deviation,
        folds->ece.mean, folds->ece.standard_deviation));
  if (flags.setup.training.early_stopping > 0 && result.kept_epoch > 0)
    print_result(
        fmt::format("kept epoch {}, which had the lowest validation loss\n", result.kept_epoch));
  if (result.test)
    print_result(fmt::format("test accuracy {:.2f}%, loss {:.4f}\n", 100 * result.test->accuracy,
                             result.test->nll));
  if (const auto& sampled = result.mc_dropout)
    print_result(fmt::format(
        "{} accuracy {:.2f}%, loss {:.4f} with MC dropout, which this model needs: use it with "
        "--mc-samples {}\n",
        word_for(sampled->split, splits), 100 * sampled->metrics.accuracy, sampled->metrics.nll,
        sampled->sampling.mc_samples));
  print_result(fmt::format("saved {}\n", flags.output));
  if (result.summary)
    print_summary(flags, data, *result.summary);
  else if (!result.epochs.empty() && !result.folds)
    print_note(flags.common,
               "result  no images were held out, so nothing was measured; add more, or --folds 5");
}

}  // namespace convlet::cli
