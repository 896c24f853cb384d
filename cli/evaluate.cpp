#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <memory>

#include "cli/figures.h"
#include "cli/mpi_group.h"
#include "cli/predict_flags.h"
#include "runtime/system/text.h"

namespace convlet::cli {
namespace {

/// With more classes than this, the confusion matrix is left to --json and --report.
constexpr std::size_t most_matrix_columns = 12;
/// And with more than this, JSON too has only its cells that are not 0.
constexpr std::size_t most_json_columns = 5000;
constexpr std::size_t widest_name = 24;

struct EvaluateCommand {
  PredictFlags flags;
  std::string data;
  std::vector<std::string> ood;
  std::string report;
};

Json assessment_json(const Assessment& assessment, const std::vector<std::string>& classes) {
  const bool has_classes = !assessment.classes.empty();
  Json json = has_classes ? to_json(assessment) : figures_json(assessment);
  if (has_classes)
    json.update({{"brier", assessment.brier}, {"ece", assessment.ece}, {"aurc", assessment.aurc}});
  if (const auto& sets = assessment.sets)
    json.update({{"coverage", sets->coverage}, {"mean_set_size", sets->mean_size}});
  if (assessment.target_coverage) json["target_coverage"] = *assessment.target_coverage;
  if (!assessment.ood.empty())
    for (const auto& [name, measure] : measures) {
      const bool known = assessment.ood.contains(measure);
      if (measure == Measure::epistemic_std && !assessment.regression) continue;
      json["ood"]["auroc"][name] = known ? Json(assessment.ood.at(measure).auroc) : Json();
      json["ood"]["fpr95"][name] = known ? Json(assessment.ood.at(measure).fpr95) : Json();
    }
  add_target_rows(assessment, classes, json);
  if (!has_classes) return json;
  for (std::size_t c = 0; c < classes.size(); ++c) {
    const ClassMetrics& row = assessment.classes[c];
    json["per_class"].push_back({{"class", classes[c]},
                                 {"images", row.images},
                                 {"precision", row.precision},
                                 {"recall", row.recall},
                                 {"f1", row.f1}});
  }
  json["confusion"] = nullptr;  // print_json fills it in
  if (classes.size() > most_json_columns)
    for (const ConfusionCell& cell : assessment.confusion_cells)
      json["confusion_cells"].push_back({cell.label, cell.predicted, cell.images});
  return json;
}

Json result_json(const Evaluation& result, const std::vector<std::string>& classes) {
  Json json = device_json(result.device);
  json.update({{"split", word_for(result.split, splits)},
               {"images", result.images},
               {"trained_on", result.trained_on},
               {"left_out", result.left_out}});
  if (result.leakage) json["leakage"] = leakage_json(*result.leakage);
  json.update(sampling_json(result.sampling));
  json["needs_mc_dropout"] = result.needs_mc_dropout;
  json.update(assessment_json(result.metrics, classes));
  if (result.ood_images > 0) json["ood"]["images"] = result.ood_images;
  json["single_pass"] = assessment_json(result.single_pass, classes);
  for (auto [name, metrics] : result.methods) {
    std::ranges::replace(name, ' ', '_');
    json["methods"][lower_case(name)] = figures_json(metrics);
  }
  return json;
}

std::vector<std::size_t> confusion_row(const Assessment& assessment, std::size_t label) {
  std::vector<std::size_t> row(assessment.classes.size());
  for (const ConfusionCell& cell : std::ranges::equal_range(
           assessment.confusion_cells, static_cast<int>(label), {}, &ConfusionCell::label))
    row[cell.predicted] = cell.images;
  return row;
}

/// The confusion matrices go out a row at a time, as they grow with the square of the classes.
void print_json(const Evaluation& result, const std::vector<std::string>& classes) {
  const std::string text = to_text(result_json(result, classes));
  if (classes.size() > most_json_columns || result.metrics.classes.empty())
    return print_result(text);
  constexpr std::string_view key = "\"confusion\": ", blank = "null";
  std::size_t done = 0;
  for (const Assessment* assessment : {&result.metrics, &result.single_pass}) {
    const std::size_t place = text.find(std::string(key) + std::string(blank), done) + key.size();
    print_result(text.substr(done, place - done));
    for (std::size_t label = 0; label < classes.size(); ++label)
      print_result(fmt::format("{}\n    [{}]", label == 0 ? '[' : ',',
                               fmt::join(confusion_row(*assessment, label), ",")));
    print_result("]");
    done = place + blank.size();
  }
  print_result(text.substr(done));
}

/// Which samples the figures are of, and what coverage was asked for.
std::string notes_on(const Evaluation& result, const Model& model) {
  const char* samples = samples_in(model.data_spec().table);
  std::string notes;
  if (result.left_out > 0)
    notes += fmt::format(
        "{} {} are left out, since the model was trained on them or on their duplicates "
        "or groups; --split all scores them too.\n",
        with_commas(result.left_out), samples);
  if (result.trained_on > 0)
    notes += fmt::format(
        "The model was trained on {} of these {}, so the figures are better than on new data.\n",
        with_commas(result.trained_on), samples);
  const char* things = result.metrics.regression ? "intervals" : "prediction sets";
  const std::optional<double> asked = result.metrics.target_coverage,
                              single = result.single_pass.target_coverage;
  if (asked) notes += fmt::format("The {} are for {:g}% coverage.\n", things, 100 * *asked);
  if (single && single != asked)
    notes +=
        fmt::format("With dropout off, the {} are for {:g}% coverage.\n", things, 100 * *single);
  return notes;
}

std::string main_table(const Evaluation& result, const Model& model) {
  const std::string title =
      fmt::format("{} {}{}", with_commas(result.images),
                  result.has_splits ? word_for(result.split, splits) + " " : "",
                  samples_in(model.data_spec().table));
  if (result.metrics.classes.empty()) return method_table(result, title);
  const auto row = [](const std::string& name, const Assessment& a) {
    return fmt::format(
        "{:<32}{:>7.2f}%{:>8.4f}{:>8.4f}{:>8.4f}{:>9.5f}{}\n", name, 100 * a.accuracy, a.nll,
        a.brier, a.ece, a.aurc,
        a.sets ? fmt::format("{:>9.2f}%{:>10.2f}", 100 * a.sets->coverage, a.sets->mean_size) : "");
  };
  std::string table =
      fmt::format("{:<32}accuracy     NLL   Brier     ECE     AURC{}\n", title,
                  result.metrics.sets || result.single_pass.sets ? "  coverage  set size" : "");
  const int passes = result.sampling.mc_samples;
  for (const auto& [name, metrics] : result.methods)
    table +=
        row(name == "MC dropout" && passes > 0 ? fmt::format("{}, T = {}", name, passes) : name,
            metrics);
  if (passes > 0 && result.needs_mc_dropout)
    table += "This model needs MC dropout to be accurate.\n";
  return table;
}

std::string ood_table(const Evaluation& result) {
  if (result.ood_images == 0) return {};
  std::string table = fmt::format("\n{:<32}   AUROC  FPR at 95%\n",
                                  with_commas(result.ood_images) + " unfamiliar images");
  const auto add = [&](const std::string& title, const Assessment& assessment) {
    for (const auto& [measure, found] : assessment.ood)
      table += fmt::format("{:<32}{:>8.4f}{:>11.2f}%\n", title + word_for(measure, measures),
                           found.auroc, 100 * found.fpr95);
  };
  add("single pass, ", result.single_pass);
  if (result.sampling.mc_samples > 0) add("MC dropout, ", result.metrics);
  return table;
}

std::string class_table(const Assessment& assessment, const std::vector<std::string>& classes) {
  const bool with_matrix = classes.size() <= most_matrix_columns;
  std::size_t width = 5;
  for (const std::string& name : classes) width = std::clamp(name.size(), width, widest_name);

  std::string table = fmt::format("\n{:<{}}  images  precision   recall       F1", "class", width);
  if (with_matrix) {
    table += "  taken for";
    for (const std::string& name : classes) table += fmt::format(" {:>5.5}", printable(name));
  }
  for (std::size_t c = 0; c < classes.size(); ++c) {
    const ClassMetrics& row = assessment.classes[c];
    table += fmt::format("\n{:<{}.{}}{:>8}{:>10.2f}%{:>8.2f}%{:>8.2f}%", printable(classes[c]),
                         width, width, with_commas(row.images), 100 * row.precision,
                         100 * row.recall, 100 * row.f1);
    if (!with_matrix) continue;
    table.append(11, ' ');
    for (const std::size_t count : confusion_row(assessment, c))
      table += fmt::format(" {:>5}", count > 0 ? std::to_string(count) : ".");
  }
  return table + "\n";
}

void run(const EvaluateCommand& command) {
  const PredictFlags& flags = command.flags;
  std::vector<std::string> inputs = command.ood;
  inputs.push_back(command.data);
  const Output report{command.report, OutputKind::evaluation_report};
  flags.claim({report}, inputs);
  const std::vector<Model> models = flags.load_models();
  const Model& model = models.front();
  PredictOptions options = flags.options(models);
  options.on_files_read = [&](const std::vector<std::string>& files) {
    flags.claim({report}, files);
  };
  const Evaluation result = model.evaluate(
      flags.open(command.data, model, Split::test, report), options,
      {.ood = command.ood, .report = !command.report.empty(), .confusion_matrix = false});
  print_device(flags.common, result.device);
  if (rank() > 0) return;
  flags.save(result.samples);
  if (!command.report.empty()) report.save(flags.common, result.report);

  const bool has_classes = model.objective() == ObjectiveKind::classification;
  if (flags.common.json)
    print_json(result, has_classes ? model.classes() : model.target_names());
  else
    print_result(main_table(result, model) + notes_on(result, model) + ood_table(result) +
                 (has_classes ? class_table(result.metrics, model.classes())
                              : target_table(result.metrics, model.target_names())));
}

}  // namespace

void declare_evaluate(Command program) {
  const auto evaluate = std::make_shared<EvaluateCommand>();
  Command command = program.subcommand(
      "evaluate", "Measure a model's accuracy and uncertainty on labelled data",
      "convlet evaluate model.safetensors digits --mc-samples 50 --report report.html");
  evaluate->flags.declare(command);
  command.positional("DATA", evaluate->data, data_help);
  command.repeated({"--ood", "DATA", "Unfamiliar images, to see if the model doubts them"},
                   evaluate->ood);
  command.text({"--report", "FILE.html", "Write a page of plots that needs no network"},
               evaluate->report);
  evaluate->flags.declare_extras(command);
  command.on_run_in_every_rank([evaluate] { run(*evaluate); });
}

}  // namespace convlet::cli
