#include <fmt/format.h>

#include <array>
#include <cmath>
#include <iterator>
#include <memory>

#include "cli/output.h"
#include "cli/predict_flags.h"
#include "runtime/system/text.h"

namespace convlet::cli {
namespace {

struct PredictCommand {
  PredictFlags flags;
  std::vector<std::string> inputs;
  std::string output;
};

struct Column {
  const char* name;
  double Prediction::*value;
};

std::vector<Column> number_columns(bool mc_dropout) {
  if (!mc_dropout) return {{"confidence", &Prediction::confidence}};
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

std::string to_csv(const PredictResult& result, const std::vector<std::string>& classes,
                   const std::vector<Column>& columns) {
  std::string csv = "input,class";
  const auto out = std::back_inserter(csv);
  for (const Column& column : columns) fmt::format_to(out, ",{}", column.name);
  for (const std::string& name : classes) csv += "," + csv_text("p_" + name);
  csv += '\n';
  for (const Prediction& row : result.predictions) {
    fmt::format_to(out, "{},{}", csv_text(row.input), csv_text(classes[row.class_index]));
    for (const Column& column : columns)
      fmt::format_to(out, ",{}", static_cast<float>(row.*column.value));
    for (const float probability : row.probabilities) fmt::format_to(out, ",{}", probability);
    csv += '\n';
  }
  return csv;
}

Json result_json(const PredictResult& result, const std::vector<std::string>& classes,
                 const std::vector<Column>& columns) {
  Json json = device_json(result.device);
  json["classes"] = classes;
  Json& rows = json["predictions"] = Json::array();
  for (const Prediction& prediction : result.predictions) {
    Json& row = rows.emplace_back(
        Json{{"input", prediction.input}, {"class", classes[prediction.class_index]}});
    for (const Column& column : columns) row[column.name] = prediction.*column.value;
    row["probabilities"] = prediction.probabilities;
  }
  return json;
}

void run(const PredictCommand& command) {
  const PredictFlags& flags = command.flags;
  if (!command.output.empty()) {
    std::vector<std::string> read = command.inputs;
    read.push_back(flags.file);
    check_output(command.output, read);
  }
  const Model model = flags.load_model();
  const PredictResult result = model.predict_files(command.inputs, flags.options());
  print_note(flags.common, "device  " + describe(result.device));

  const std::vector<Column> columns = number_columns(flags.given.mc_samples > 0);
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
  command.positionals("INPUT", predict->inputs,
                      "Image files, folders of them, IDX files or a data set");
  command.text({"-o,--output", "FILE", "Write the CSV here, not to standard output"},
               predict->output);
  command.on_run([predict] { run(*predict); });
}

}  // namespace convlet::cli
