#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <iterator>
#include <memory>

#include "cli/output.h"
#include "cli/predict_flags.h"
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

/// Quoted as RFC 4180 says. An apostrophe stops a spreadsheet from running a name as a formula.
std::string csv_text(std::string text) {
  const auto number = parse_number<double>(text);
  if (text.find_first_of("=+-@\t\r") == 0 && !(number && std::isfinite(*number)))
    text.insert(0, "'");
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + "\"";
}

std::vector<std::string> set_names(const Prediction& prediction,
                                   const std::vector<std::string>& classes) {
  std::vector<std::string> names;
  names.reserve(prediction.prediction_set.size());
  for (const int c : prediction.prediction_set) names.push_back(classes[c]);
  return names;
}

std::string to_csv(const PredictResult& result, const std::vector<std::string>& classes,
                   const std::vector<Column>& columns) {
  std::string csv = "input,class";
  const auto out = std::back_inserter(csv);
  for (const Column& column : columns) fmt::format_to(out, ",{}", column.name);
  if (result.sampling.calibrated) csv += ",prediction_set";
  for (const std::string& name : classes) csv += "," + csv_text("p_" + name);
  csv += '\n';
  for (const Prediction& row : result.predictions) {
    fmt::format_to(out, "{},{}", csv_text(row.input), csv_text(classes[row.class_index]));
    for (const Column& column : columns)
      fmt::format_to(out, ",{}", static_cast<float>(row.*column.value));
    if (result.sampling.calibrated)
      csv += "," + csv_text(fmt::format("{}", fmt::join(set_names(row, classes), "|")));
    for (const float probability : row.probabilities) fmt::format_to(out, ",{}", probability);
    csv += '\n';
  }
  return csv;
}

Json result_json(const PredictResult& result, const std::vector<std::string>& classes,
                 const std::vector<Column>& columns) {
  Json json = device_json(result.device);
  json.update(sampling_json(result.sampling));
  json["classes"] = classes;
  Json& rows = json["predictions"] = Json::array();
  for (const Prediction& prediction : result.predictions) {
    Json& row = rows.emplace_back(
        Json{{"input", prediction.input}, {"class", classes[prediction.class_index]}});
    for (const Column& column : columns) row[column.name] = prediction.*column.value;
    if (result.sampling.calibrated) row["prediction_set"] = set_names(prediction, classes);
    row["probabilities"] = prediction.probabilities;
  }
  return json;
}

void keep_most_uncertain(std::vector<Prediction>& predictions, Measure measure, std::size_t count) {
  std::vector<Prediction> kept;
  for (const std::size_t i : most_uncertain(predictions, measure, count))
    kept.push_back(std::move(predictions[i]));
  predictions = std::move(kept);
}

void run(const PredictCommand& command) {
  const PredictFlags& flags = command.flags;
  const bool sampled = flags.given.mc_samples > 0 || !flags.ensemble.empty();
  const Measure order =
      command.sort.value_or(sampled ? Measure::mutual_information : Measure::entropy);
  if (!sampled && order != Measure::entropy && order != Measure::confidence)
    throw UsageError(fmt::format("--sort {} compares passes; add --mc-samples 50",
                                 word_for(order, sort_orders)));
  flags.check_outputs(command.output, command.inputs);
  const std::vector<Model> models = flags.load_models();
  const Model& model = models.front();
  PredictResult result = model.predict_files(command.inputs, flags.options(models));
  print_device(flags.common, result.device);
  if (rank() > 0) return;
  flags.save(result.samples);
  if (command.sort || command.top)
    keep_most_uncertain(result.predictions, order, command.top.value_or(SIZE_MAX));

  const std::vector<Column> columns = number_columns(sampled);
  if (!command.output.empty()) {
    replace_file(command.output, to_csv(result, model.classes(), columns));
    print_note(flags.common, fmt::format("saved {} ({} images)", command.output,
                                         with_commas(result.predictions.size())));
  }
  if (flags.common.json)
    print_result(to_text(result_json(result, model.classes(), columns)));
  else if (command.output.empty())
    print_result(to_csv(result, model.classes(), columns));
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
