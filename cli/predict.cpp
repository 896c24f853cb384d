#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <sstream>

#include "app/results/predictions.h"
#include "app/system/output_lock.h"
#include "cli/mpi_group.h"
#include "cli/output.h"
#include "cli/predict_flags.h"
#include "cli/rows.h"

namespace convlet::cli {
namespace {

/// Takes a column's name, with underscores or dashes.
Measure measure_named(std::string name) {
  std::ranges::replace(name, '-', '_');
  const auto* found = std::ranges::find(measure_names, name);
  if (found == measure_names.end())
    throw UsageError(fmt::format("'{}' is not one of {}", name, fmt::join(measure_names, "|")));
  return static_cast<Measure>(found - measure_names.begin());
}

struct PredictCommand {
  PredictFlags flags;
  std::vector<std::string> inputs;
  std::string output;
  std::optional<Measure> sort;
  std::optional<int> top;
  std::string report;
  std::string sort_into;
  std::string features_file;
  std::optional<Strategy> strategy;
};

/// Each of the `rows` starts with a comma.
void print_json(const PredictResult& result, const Model& model, Rows& rows) {
  const std::string text =
      json_text(record_on(result.device, "", fields_of(result.sampling))
                    .add({{"objective", to_string(model.objective())},
                          {model.classes().empty() ? "targets" : "classes", output_names(model)},
                          {"selected", result.selected.empty() ? FieldValue() : result.selected},
                          {"predictions", ValueList()}}));
  print_result(text.substr(0, text.rfind(']')));
  bool is_first = true;
  rows.read([&](std::string_view part) {
    if (!part.empty()) print_result(part.substr(std::exchange(is_first, false) ? 1 : 0));
  });
  print_result("\n  ]\n}\n");
}

/// For --sort-into. Copies each image at once, while its archive is open. With --top, the copies
/// wait until the kept rows are known.
class FolderSorter {
 public:
  FolderSorter(const PredictCommand& command, const Model& model, Rows::Order kept)
      : command_(command),
        task_(results_of(model.objective())),
        folders_(command.sort_into, model.classes()),
        waiting_(kept) {}

  void add(const Prediction& row, double key) {
    const std::vector<int> folders = row.abstain   ? std::vector{folders_.referred()}
                                     : row.unknown ? std::vector{folders_.unknown()}
                                                   : task_.predicted_classes(row);
    if (command_.top)
      waiting_.add(fmt::format("{}:{}{}", fmt::join(folders, " "), row.input, '\0'), key);
    else
      folders_.copy(row.input, folders);
  }

  void finish() {
    std::stringstream rows;
    waiting_.read([&](std::string_view part) { rows << part; });
    for (std::string list, input;
         std::getline(rows, list, ':') && std::getline(rows, input, '\0');) {
      std::istringstream folders(list);
      folders_.copy(input, {std::istream_iterator<int>(folders), {}});
    }
    print_note(command_.flags.common, "copied the images into " + command_.sort_into);
  }

 private:
  const PredictCommand& command_;
  const TaskResults& task_;
  ClassFolders folders_;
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
          "{} lies in the input {}, which its new images would add to; choose a folder outside it",
          folder, input));
}

void save_features(const PredictCommand& command, Rows& rows, std::size_t width) {
  Replacement file(command.features_file);
  file.append(Tensor::npy_header(
      {static_cast<std::int64_t>(rows.size()), static_cast<std::int64_t>(width)}));
  rows.read([&](std::string_view part) { file.append(part); });
  file.commit();
  record_output(command.features_file, OutputKind::feature_array);
  print_note(command.flags.common, "saved " + command.features_file);
}

/// The measure that --sort and --top order the rows by.
Measure order_of(const PredictCommand& command, ObjectiveKind kind, bool sampled) {
  const TaskResults& task = results_of(kind);
  const Measure usual = sampled ? task.order_for_passes : task.order_for_one_pass;
  const Measure order = command.sort.value_or(usual);
  if (!task.has(order))
    throw UsageError(fmt::format("a model for {} has no {}; use --sort {}", to_string(kind),
                                 name_of(order), name_of(usual)));
  const std::array of_one_pass{usual, Measure::confidence, Measure::entropy, Measure::distance};
  if (!sampled && std::ranges::count(of_one_pass, order) == 0)
    throw UsageError(fmt::format("--sort {} compares passes; add --mc-samples 50", name_of(order)));
  return order;
}

void run(const PredictCommand& command) {
  const PredictFlags& flags = command.flags;
  if (flags.given.select > 0 && (command.sort || command.top))
    throw UsageError("--select chooses the rows and their order; leave out --sort and --top");
  if (flags.given.select == 0 && command.strategy)
    throw UsageError("--strategy is for choosing what to label; add --select 10");
  const Output report{command.report, OutputKind::gallery};
  const std::vector<Output> outputs{{command.output, OutputKind::predictions},
                                    report,
                                    {command.features_file, OutputKind::feature_array}};
  flags.claim(outputs, command.inputs);
  check_lies_outside(command.sort_into, command.inputs);
  check_lies_outside(flags.given.save_masks.string(), command.inputs);
  std::vector<Model> models = flags.load_models();
  PredictOptions options = flags.options(models);
  options.on_files_read = [&](const std::vector<std::string>& files) {
    flags.claim(outputs, files);
  };
  options.unknown = options.unknown || command.sort == Measure::distance;
  options.strategy = command.strategy.value_or(options.strategy);
  options.keep_features = !command.features_file.empty();
  options.report = !command.report.empty();
  Predictor predictor(std::move(models.front()), options);
  models.clear();

  const TaskResults& task = results_of(predictor.model().objective());
  if (task.predicted_classes == nullptr && !command.sort_into.empty())
    throw UsageError(fmt::format(
        "--sort-into needs classes or labels for each image, and the model is for {}; leave it out",
        to_string(predictor.model().objective())));
  ColumnChoice columns = ColumnChoice::of(predictor.sampling(), predictor.model().calibration());
  columns.entropy = command.sort == Measure::entropy || command.strategy == Strategy::entropy;
  columns.unknown = options.unknown;
  columns.mask_file = !options.save_masks.empty();
  const Measure order = order_of(command, predictor.model().objective(), columns.has_passes);
  PredictionTable table(predictor.model(), columns);
  const Rows::Order kept{command.sort || command.top,
                         command.top ? static_cast<std::size_t>(*command.top) : SIZE_MAX,
                         flags.common.device.memory_limit.value_or(SIZE_MAX) / 8};
  Rows csv(kept), json(kept), features(kept);
  FolderSorter sorter(command, predictor.model(), kept);
  std::size_t feature_count = 0;
  bool is_first = true;
  const PredictResult result = predictor.predict_files(command.inputs, [&](Prediction&& row) {
    if (rank() > 0) return;
    if (std::exchange(is_first, false)) table.add_truth_columns(row);
    const double key = uncertainty(row, order);
    if (flags.common.json) json.add(",\n    " + json_text(table.json_row(row), 2), key);
    if (!flags.common.json || !command.output.empty()) csv.add(table.csv_row(row), key);
    if (options.keep_features) features.add(as_text(row.features), key);
    feature_count = row.features.size();
    if (!command.sort_into.empty()) sorter.add(row, key);
  });
  print_device(flags.common, result.device);
  if (rank() > 0) return;
  if (task.has(Measure::epistemic_std) && result.sampling.passes == 1)
    print_note(flags.common,
               "note    one pass cannot tell epistemic_std, so it is 0; add --mc-samples 50");
  flags.save(result.samples);
  if (options.keep_features) save_features(command, features, feature_count);
  if (!command.sort_into.empty()) sorter.finish();
  if (columns.mask_file)
    print_note(flags.common, "saved the masks in " + options.save_masks.string());
  if (options.report) report.save(flags.common, result.report);

  if (!command.output.empty()) {
    Replacement file(command.output);
    file.append(table.csv_header());
    csv.read([&](std::string_view part) { file.append(part); });
    file.commit();
    record_output(command.output, OutputKind::predictions);
    print_note(flags.common,
               fmt::format("saved {} ({} {})", command.output, with_commas(csv.size()),
                           samples_in(predictor.model().data_spec().table)));
  }
  if (flags.common.json) return print_json(result, predictor.model(), json);
  if (!command.output.empty()) return;
  print_result(table.csv_header());
  csv.read(print_result);
}

}  // namespace

void declare_predict(Command program) {
  const auto predict = std::make_shared<PredictCommand>();
  Command command =
      program.subcommand("predict", "Predict, and say how sure the model is, as CSV",
                         "convlet predict model.safetensors seven.png --mc-samples 50");
  predict->flags.declare(command);
  command.positionals("INPUT", predict->inputs,
                      "Image files, folders of them, tables or data sets");
  command.text({"-o,--output", "FILE", "Write the CSV here, not to standard output"},
               predict->output);
  command.option({"--sort", fmt::format("{}", fmt::join(measure_names, "|")),
                  "Put the least sure images first"},
                 [predict](const std::string& name) { predict->sort = measure_named(name); });
  command.add(predict->top,
              {.name = "top", .help = "Keep only the N most uncertain, to check next", .least = 1});
  command.add(options_of(predict->flags.given)
                  .only({"select", "unknown", "save_masks", "uncertainty_map"}));
  command.add(predict->strategy, "strategy");
  command.text({"--report", "FILE.html", "Write a gallery of the images, by class and uncertainty"},
               predict->report);
  command.text(
      {"--sort-into", "DIR", "Copy each image into a subfolder for its class, or into 'referred'"},
      predict->sort_into);
  command.text({"--save-features", "FILE.npy", "Save each row's last features, for NumPy"},
               predict->features_file);
  predict->flags.declare_extras(command);
  command.on_run_in_every_rank([predict] { run(*predict); });
}

}  // namespace convlet::cli
