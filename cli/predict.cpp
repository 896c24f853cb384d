#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <iterator>
#include <memory>

#include "cli/csv.h"
#include "cli/output.h"
#include "cli/predict_flags.h"
#include "cli/rows.h"
#include "cli/team.h"
#include "runtime/system/text.h"

namespace convlet::cli {
namespace {

const auto sort_orders = [] {
  auto orders = measures;
  for (auto& [word, measure] : orders) std::ranges::replace(word, '_', '-');
  return orders;
}();

struct PredictCommand {
  PredictFlags flags;
  std::vector<std::string> inputs;
  std::string output;
  std::optional<Measure> sort;
  std::optional<std::size_t> top;
};

struct Column {
  const char* name;
  double Prediction::*value;
};

std::vector<Column> number_columns(bool sampled) {
  if (!sampled) return {{"confidence", &Prediction::confidence}};
  return {{"confidence", &Prediction::confidence},
          {"std", &Prediction::standard_deviation},
          {"entropy", &Prediction::entropy},
          {"mutual_information", &Prediction::mutual_information},
          {"variation_ratio", &Prediction::variation_ratio}};
}

std::vector<std::string> set_names(const Prediction& prediction,
                                   const std::vector<std::string>& classes) {
  std::vector<std::string> names;
  names.reserve(prediction.prediction_set.size());
  for (const int c : prediction.prediction_set) names.push_back(classes[c]);
  return names;
}

/// How a prediction is written.
struct Table {
  const std::vector<std::string>& classes;
  std::vector<Column> columns;
  bool calibrated;

  std::string csv_header() const {
    std::string csv = "input,class";
    for (const Column& column : columns) csv += fmt::format(",{}", column.name);
    if (calibrated) csv += ",prediction_set";
    for (const std::string& name : classes) csv += "," + csv_text("p_" + name);
    return csv + '\n';
  }

  std::string csv_row(const Prediction& row) const {
    std::string csv = csv_text(row.input) + "," + csv_text(classes[row.class_index]);
    const auto out = std::back_inserter(csv);
    for (const Column& column : columns)
      fmt::format_to(out, ",{}", static_cast<float>(row.*column.value));
    if (calibrated)
      csv += "," + csv_text(fmt::format("{}", fmt::join(set_names(row, classes), "|")));
    for (const float probability : row.probabilities) fmt::format_to(out, ",{}", probability);
    return csv + '\n';
  }

  /// After a comma, and indented for its place in the result.
  std::string json_row(const Prediction& prediction) const {
    Json row{{"input", prediction.input}, {"class", classes[prediction.class_index]}};
    for (const Column& column : columns) row[column.name] = prediction.*column.value;
    if (calibrated) row["prediction_set"] = set_names(prediction, classes);
    row["probabilities"] = prediction.probabilities;
    std::string text = ",";
    for (const char c : "\n" + std::string(trimmed(to_text(row))))
      text += c == '\n' ? "\n    " : std::string(1, c);
    return text;
  }
};

void print_json(const PredictResult& result, const Table& table, Rows& rows) {
  Json json = device_json(result.device);
  json.update(sampling_json(result.sampling));
  json["classes"] = table.classes;
  json["predictions"] = Json::array();
  const std::string text = to_text(json);
  print_result(text.substr(0, text.rfind(']')));
  bool is_first = true;
  rows.read([&](std::string_view part) {
    if (!part.empty()) print_result(part.substr(std::exchange(is_first, false) ? 1 : 0));
  });
  print_result("\n  ]\n}\n");
}

void run(const PredictCommand& command) {
  const PredictFlags& flags = command.flags;
  const bool sampled = flags.given.mc_samples > 0 || !flags.ensemble.empty();
  const Measure order =
      command.sort.value_or(sampled ? Measure::mutual_information : Measure::entropy);
  if (!sampled && order != Measure::entropy && order != Measure::confidence)
    throw UsageError(fmt::format("--sort {} compares passes; add --mc-samples 50",
                                 word_for(order, sort_orders)));
  flags.claim(command.output, command.inputs);
  std::vector<Model> models = flags.load_models();
  PredictOptions options = flags.options(models);
  options.on_files_read = [&](const std::vector<std::string>& files) {
    flags.claim(command.output, files);
  };
  Predictor predictor(std::move(models.front()), options);
  models.clear();

  const Table table{predictor.model().classes(), number_columns(sampled),
                    predictor.sampling().calibrated};
  const Rows::Order kept{command.sort || command.top, command.top.value_or(SIZE_MAX),
                         flags.common.device.memory_limit.value_or(SIZE_MAX) / 8};
  Rows csv(kept), json(kept);
  const PredictResult result = predictor.predict_files(command.inputs, [&](Prediction&& row) {
    if (rank() > 0) return;
    if (flags.common.json) json.add(table.json_row(row), doubt(row, order));
    if (!flags.common.json || !command.output.empty())
      csv.add(table.csv_row(row), doubt(row, order));
  });
  print_device(flags.common, result.device);
  if (rank() > 0) return;
  flags.save(result.samples);

  if (!command.output.empty()) {
    Replacement file(command.output);
    file.append(table.csv_header());
    csv.read([&](std::string_view part) { file.append(part); });
    file.commit();
    print_note(flags.common,
               fmt::format("saved {} ({} images)", command.output, with_commas(csv.size())));
  }
  if (flags.common.json) return print_json(result, table, json);
  if (!command.output.empty()) return;
  print_result(table.csv_header());
  csv.read(print_result);
}

}  // namespace

void declare_predict(Command program) {
  const auto predict = std::make_shared<PredictCommand>();
  Command command =
      program.subcommand("predict", "Classify images and say how sure the model is, as CSV",
                         "convlet predict model.safetensors seven.png --mc-samples 50");
  predict->flags.declare(command);
  command.positionals("INPUT", predict->inputs, "Image files, folders of them, or data sets");
  command.text({"-o,--output", "FILE", "Write the CSV here, not to standard output"},
               predict->output);
  command.choice("--sort", predict->sort, sort_orders, "Put the least sure images first");
  command.integer({"--top", "N", "Keep only the N least sure: what to label or check next"},
                  predict->top, 1);
  predict->flags.declare_extras(command);
  command.on_run_in_every_rank([predict] { run(*predict); });
}

}  // namespace convlet::cli
