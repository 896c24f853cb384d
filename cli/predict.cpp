#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <iterator>
#include <memory>
#include <ranges>
#include <sstream>

#include "cli/csv.h"
#include "cli/output.h"
#include "cli/predict_flags.h"
#include "cli/rows.h"
#include "cli/team.h"
#include "runtime/system/output_lock.h"
#include "runtime/system/text.h"

namespace convlet::cli {
namespace {

/// By its column's name, or with dashes as other flags have.
Measure measure_named(std::string name) {
  std::ranges::replace(name, '-', '_');
  const auto found = std::ranges::find(measures, name, &std::pair<std::string, Measure>::first);
  if (found == measures.end())
    throw UsageError(
        fmt::format("'{}' is not one of {}", name, fmt::join(measures | std::views::keys, "|")));
  return found->second;
}

struct PredictCommand {
  PredictFlags flags;
  std::vector<std::string> inputs;
  std::string output;
  std::optional<Measure> sort;
  std::optional<std::size_t> top;
  bool unknown = false;
  std::string report;
  std::string sort_into;
  std::string features_file;
};

struct Column {
  const char* name;
  double Prediction::*value;
};

std::vector<Column> number_columns(bool sampled, std::optional<Measure> sort, bool tells_unknown) {
  std::vector<Column> columns{{"confidence", &Prediction::confidence}};
  if (sampled) columns.push_back({"std", &Prediction::standard_deviation});
  if (sampled || sort == Measure::entropy) columns.push_back({"entropy", &Prediction::entropy});
  if (sampled)
    columns.insert(columns.end(), {{"mutual_information", &Prediction::mutual_information},
                                   {"variation_ratio", &Prediction::variation_ratio}});
  if (tells_unknown) columns.push_back({"distance", &Prediction::distance});
  return columns;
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
  bool tells_unknown;

  std::string csv_header() const {
    std::string csv = "input,class";
    for (const Column& column : columns) csv += fmt::format(",{}", column.name);
    if (tells_unknown) csv += ",unknown";
    if (calibrated) csv += ",prediction_set";
    for (const std::string& name : classes) csv += "," + csv_text("p_" + name);
    return csv + '\n';
  }

  std::string csv_row(const Prediction& row) const {
    std::string csv = csv_text(row.input) + "," + csv_text(classes[row.class_index]);
    const auto out = std::back_inserter(csv);
    for (const Column& column : columns)
      fmt::format_to(out, ",{}", static_cast<float>(row.*column.value));
    if (tells_unknown) csv += row.unknown ? ",true" : ",false";
    if (calibrated)
      csv += "," + csv_text(fmt::format("{}", fmt::join(set_names(row, classes), "|")));
    for (const float probability : row.probabilities) fmt::format_to(out, ",{}", probability);
    return csv + '\n';
  }

  /// After a comma, and indented for its place in the result.
  std::string json_row(const Prediction& prediction) const {
    Json row{{"input", prediction.input}, {"class", classes[prediction.class_index]}};
    for (const Column& column : columns) row[column.name] = prediction.*column.value;
    if (tells_unknown) row["unknown"] = prediction.unknown;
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

/// Copies an image at once, while its archive is still open, unless --top may yet leave it out.
class FolderSorter {
 public:
  FolderSorter(const PredictCommand& command, Rows::Order kept)
      : command_(command), waiting_(kept) {}

  void add(const std::string& input, const std::string& class_name, double key) {
    if (command_.top) return waiting_.add(input + '\0' + class_name + '\0', key);
    copy_into_class_folder(input, command_.sort_into, class_name);
  }

  void finish() {
    std::stringstream rows;
    waiting_.read([&](std::string_view part) { rows << part; });
    for (std::string input, name;
         std::getline(rows, input, '\0') && std::getline(rows, name, '\0');)
      copy_into_class_folder(input, command_.sort_into, name);
    print_note(command_.flags.common, "copied the images into " + command_.sort_into);
  }

 private:
  const PredictCommand& command_;
  Rows waiting_;
};

void check_lies_outside(const std::string& folder, const std::vector<std::string>& inputs) {
  if (folder.empty()) return;
  std::error_code error;
  const std::filesystem::path place = real_path(folder);
  for (const std::string& input : inputs)
    if (const auto path = std::filesystem::canonical(input, error);
        !error && std::ranges::mismatch(path, place).in1 == path.end())
      throw UsageError(fmt::format(
          "{} lies in the input {}, which the copies would add to; choose a folder outside it",
          folder, input));
}

void save_features(const PredictCommand& command, Rows& rows, std::size_t width) {
  Replacement file(command.features_file);
  file.append(Tensor::npy_start(
      {static_cast<std::int64_t>(rows.size()), static_cast<std::int64_t>(width)}));
  rows.read([&](std::string_view part) { file.append(part); });
  file.commit();
  print_note(command.flags.common, "saved " + command.features_file);
}

void run(const PredictCommand& command) {
  const PredictFlags& flags = command.flags;
  const bool sampled = flags.given.mc_samples > 0 || !flags.ensemble.empty();
  const Measure order =
      command.sort.value_or(sampled ? Measure::mutual_information : Measure::entropy);
  if (!sampled && order != Measure::entropy && order != Measure::confidence &&
      order != Measure::distance)
    throw UsageError(
        fmt::format("--sort {} compares passes; add --mc-samples 50", word_for(order, measures)));
  const std::vector outputs{command.output, command.report, command.features_file};
  flags.claim(outputs, command.inputs);
  check_lies_outside(command.sort_into, command.inputs);
  std::vector<Model> models = flags.load_models();
  PredictOptions options = flags.options(models);
  options.on_files_read = [&](const std::vector<std::string>& files) {
    flags.claim(outputs, files);
  };
  options.unknown = command.unknown || order == Measure::distance;
  options.keep_features = !command.features_file.empty();
  options.report = !command.report.empty();
  Predictor predictor(std::move(models.front()), options);
  models.clear();

  const Table table{predictor.model().classes(),
                    number_columns(sampled, command.sort, options.unknown),
                    predictor.sampling().calibrated, options.unknown};
  const Rows::Order kept{command.sort || command.top, command.top.value_or(SIZE_MAX),
                         flags.common.device.memory_limit.value_or(SIZE_MAX) / 8};
  Rows csv(kept), json(kept), features(kept);
  FolderSorter sorter(command, kept);
  const std::string unknown_folder =
      std::ranges::count(table.classes, "unknown") > 0 ? "none of these" : "unknown";
  std::size_t feature_count = 0;
  const PredictResult result = predictor.predict_files(command.inputs, [&](Prediction&& row) {
    if (rank() > 0) return;
    const double key = doubt(row, order);
    if (flags.common.json) json.add(table.json_row(row), key);
    if (!flags.common.json || !command.output.empty()) csv.add(table.csv_row(row), key);
    if (options.keep_features) features.add(as_text(row.features), key);
    feature_count = row.features.size();
    if (!command.sort_into.empty())
      sorter.add(row.input, row.unknown ? unknown_folder : table.classes[row.class_index], key);
  });
  print_device(flags.common, result.device);
  if (rank() > 0) return;
  flags.save(result.samples);
  if (options.keep_features) save_features(command, features, feature_count);
  if (!command.sort_into.empty()) sorter.finish();
  if (options.report) save_text(flags.common, command.report, result.report);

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
  command.option({"--sort", fmt::format("{}", fmt::join(measures | std::views::keys, "|")),
                  "Put the least sure images first"},
                 [predict](const std::string& name) { predict->sort = measure_named(name); });
  command.integer({"--top", "N", "Keep only the N least sure: what to label or check next"},
                  predict->top, 1);
  command.toggle("--unknown", predict->unknown,
                 "Say which images are unlike all the training images");
  command.text({"--report", "FILE.html", "Write a gallery of the images, by class and doubt"},
               predict->report);
  command.text({"--sort-into", "DIR", "Copy each image into a subfolder for its class"},
               predict->sort_into);
  command.text({"--save-features", "FILE.npy", "Save each row's last features, for NumPy"},
               predict->features_file);
  predict->flags.declare_extras(command);
  command.on_run_in_every_rank([predict] { run(*predict); });
}

}  // namespace convlet::cli
