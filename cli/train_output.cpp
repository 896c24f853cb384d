#include <fmt/core.h>

#include <cmath>

#include "cli/figures.h"
#include "cli/train.h"
#include "runtime/system/text.h"

namespace convlet::cli {
namespace {

/// Empty if the run stopped before it wrote one.
std::string checkpoint_left(const TrainFlags& flags) {
  std::error_code ignored;
  const std::filesystem::path& path = flags.setup.training.checkpoint.path;
  return std::filesystem::exists(path, ignored) ? path.string() : "";
}

Json result_json(const TrainFlags& flags, const Dataset& data, const Model& model,
                 const TrainResult& result) {
  Json json = device_json(result.device);
  json["model"] = model.text();
  json["output"] = result.finished ? flags.output : checkpoint_left(flags);
  json["interrupted"] = result.interrupted;
  json["kept_epoch"] = result.kept_epoch;
  const ObjectiveKind objective = model.objective();
  const bool has_classes = objective == ObjectiveKind::classification;
  json["objective"] = to_string(objective);
  json["classes"] = model.classes();
  if (!has_classes) json["targets"] = model.target_names();
  json["members"] = model.members();
  json["parameters"] = model.parameter_count();
  json["frozen_parameters"] = model.frozen_parameter_count();
  json["epochs"] = Json::array();
  for (const EpochResult& epoch : result.epochs) {
    json["epochs"].push_back({{"epoch", epoch.epoch},
                              {"loss", epoch.loss},
                              {score_key(objective), epoch.score},
                              {"seconds", epoch.seconds},
                              {"loading_seconds", epoch.loading_seconds},
                              {"images_per_second", epoch.images_per_second}});
    if (epoch.validation)
      json["epochs"].back()["validation"] = to_json(*epoch.validation, objective);
  }
  if (result.test) json["test"] = to_json(*result.test);
  if (const auto& found = result.evaluation; found && !has_classes)
    json[word_for(found->split, splits)] = figures_json(found->metrics);
  if (const auto& sampled = result.mc_dropout) {
    json["mc_dropout"] = {{"split", word_for(sampled->split, splits)},
                          {"mc_samples", sampled->sampling.mc_samples}};
    json["mc_dropout"].update(has_classes ? to_json(sampled->metrics)
                                          : figures_json(sampled->metrics));
  }
  if (result.starting_point) json["starting_point"] = to_json(*result.starting_point, objective);
  if (result.summary) json["summary"] = summary_json(flags, data, *result.summary);
  for (const Leakage& leakage : result.leakage)
    json["leakage"][word_for(leakage.split, splits)] = leakage_json(leakage);
  if (const auto& folds = result.folds) {
    json["folds"] = {{"count", folds->metrics[0].second.values.size()}};
    for (const auto& [figure, spread] : folds->metrics)
      json["folds"][figure.key] = {
          {"mean", spread.mean}, {"std", spread.standard_deviation}, {"values", spread.values}};
  }
  return json;
}

std::string score_text(double score, const Dataset& data) {
  return data.objective() == ObjectiveKind::regression ? fmt::format("{:7.4f}", score)
                                                       : fmt::format("{:6.2f}%", 100 * score);
}

std::string folds_line(const FoldMetrics& folds) {
  std::string line;
  for (const auto& [figure, spread] : folds.metrics)
    line += fmt::format("{}{} {} ± {}", line.empty() ? "" : ", ", figure.title,
                        format_metric(spread.mean, figure.is_share),
                        format_metric(spread.standard_deviation, figure.is_share));
  return fmt::format("{} folds: {}\n", folds.metrics[0].second.values.size(), line);
}

void warn_if_start_was_better(const TrainFlags& flags, const TrainResult& result) {
  const bool stopped_early = flags.setup.training.early_stopping > 0 && result.kept_epoch > 0;
  if (!result.starting_point || stopped_early || result.kept_epoch == std::ssize(result.epochs))
    return;
  print_warning(
      fmt::format("the last epoch had a higher validation loss than the start, so "
                  "{} saved; --keep-last saves it all the same",
                  result.kept_epoch == 0 ? "the starting weights are"
                                         : fmt::format("epoch {} is", result.kept_epoch)));
}

}  // namespace

void print_start(const TrainFlags& flags, const Dataset& data, const Model& model,
                 const TrainStart& start) {
  const auto note = [&](const std::string& line) { print_note(flags.common, line); };
  if (start.member > 1 && !start.fine_tunes)
    return note(fmt::format("member  {} of {}", start.member, start.plan.members));
  if (!start.fine_tunes || flags.setup.training.checkpoint.resume) {
    print_device(flags.common, start.device);
    note(fmt::format("data    {}: {} training, {} validation and {} test {}", flags.data,
                     with_commas(start.training_images), with_commas(start.validation_images),
                     with_commas(data.size(Split::test)), samples_and_answers(data)));
    if (!data.description().empty()) note("        " + data.description());
    if (data.streams())
      note("        too large to keep in memory, so they stream from a scratch file");
  }
  const std::size_t frozen = model.frozen_parameter_count();
  note(fmt::format("model   {} parameters{}", with_commas(model.parameter_count()),
                   frozen > 0 ? ", of which " + with_commas(frozen) + " are frozen" : ""));
  if (start.plan.epochs > 0)
    note(fmt::format("recipe  {}, {} schedule, learning rate {:g}, batches of {}",
                     word_for(start.plan.optimizer, optimizers),
                     word_for(flags.setup.training.schedule, schedules), start.plan.learning_rate,
                     start.plan.batch_size));
  if (start.starting_point)
    note(fmt::format("start   validation {}, loss {:.4f}",
                     trimmed(score_text(start.starting_point->value, data)),
                     start.starting_point->loss));
  if (start.plan.members > 1 && !start.fine_tunes) note(fmt::format("member  1 of {}", start.plan.members));
  if (!start.epochs_done.empty() || start.images_done > 0)
    note(fmt::format("resume  after {} epochs and {} {}", start.epochs_done.size(),
                     with_commas(start.images_done), samples_in(data.table())));
}

std::string epoch_line(const EpochResult& epoch, int epochs, const Dataset& data) {
  const std::string validation =
      epoch.validation ? "  validation " + score_text(epoch.validation->value, data) : "";
  return fmt::format("epoch {:>{}}/{}  loss {:.4f}  {} {}{}  {} {}/s", epoch.epoch,
                     std::to_string(epochs).size(), epochs, epoch.loss,
                     data.objective() == ObjectiveKind::regression ? "R²" : "accuracy",
                     score_text(epoch.score, data), validation,
                     with_commas(std::llround(epoch.images_per_second)), samples_in(data.table()));
}

std::string log_csv(const std::vector<EpochResult>& epochs, ObjectiveKind objective) {
  std::string csv =
      fmt::format("epoch,loss,{0},validation_loss,validation_{0},seconds,images_per_second\n",
                  score_key(objective));
  for (const EpochResult& epoch : epochs)
    csv += fmt::format("{},{},{},{},{:.3f},{:.1f}\n", epoch.epoch, epoch.loss, epoch.score,
                       epoch.validation
                           ? fmt::format("{},{}", epoch.validation->loss, epoch.validation->value)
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
                          flags.setup.training.checkpoint.path.string()));
  if (result.finished) warn_if_start_was_better(flags, result);
  if (flags.common.json) return print_result(to_text(result_json(flags, data, model, result)));
  if (result.interrupted) return;
  if (result.folds)
    print_result((model.members() > 1 ? "one member, " : "") + folds_line(*result.folds));
  if (flags.setup.training.early_stopping > 0 && result.kept_epoch > 0)
    print_result(
        fmt::format("kept epoch {}, which had the lowest validation loss\n", result.kept_epoch));
  const bool has_classes = model.objective() == ObjectiveKind::classification;
  if (const auto& found = result.evaluation; found && !has_classes)
    print_result(fmt::format(
        "{} {}{}, on {} {}\n", word_for(found->split, splits), figures_line(found->metrics),
        found->metrics.regression && found->split == Split::test ? " for 90%" : "",
        with_commas(found->images), samples_in(data.table())));
  else if (result.test)
    print_result(fmt::format("test accuracy {:.2f}%, loss {:.4f}\n", 100 * result.test->accuracy,
                             result.test->nll));
  if (const auto& sampled = result.mc_dropout)
    print_result(
        fmt::format("{} {} with MC dropout (T = {}), which this model needs and gets by default\n",
                    word_for(sampled->split, splits),
                    has_classes ? fmt::format("accuracy {:.2f}%, loss {:.4f}",
                                              100 * sampled->metrics.accuracy, sampled->metrics.nll)
                                : figures_line(sampled->metrics),
                    sampled->sampling.mc_samples));
  print_result(fmt::format("saved {}\n", flags.output));
  if (result.summary)
    print_summary(flags, data, *result.summary, result.leakage);
  else if (result.evaluation)
    print_next_for_targets(flags, model, result.evaluation->split);
  else if (!result.epochs.empty() && !result.folds)
    print_note(flags.common,
               std::string("result  nothing was held out, so nothing was measured; add more") +
                   (flags.setup.creating.weights.empty() ? ", or --folds 5" : " data"));
}

}  // namespace convlet::cli
