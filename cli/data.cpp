#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "cli/data_flags.h"
#include "cli/output.h"
#include "runtime/system/text.h"

namespace convlet::cli {
namespace {

struct DataCommand {
  CommonFlags common;
  std::string data;
  DatasetOptions reading{.need_labels = false};
  Augmentation augmentation;
  std::string arrays;
  std::string preview;
  std::string spec;
};

std::vector<std::size_t> class_counts(const Dataset& data, Split split) {
  std::vector<std::size_t> counts(data.classes().size());
  for (const int label : data.labels(split)) ++counts[label];
  const Tensor marks = data.targets(split);
  for (std::size_t i = 0; i < marks.values().size() && !counts.empty(); ++i)
    counts[i % counts.size()] += marks.values()[i] > 0 ? 1 : 0;
  return counts;
}

/// The training images of the largest class for each one of the smallest that has any.
double imbalance(const Dataset& data) {
  std::vector<std::size_t> counts = class_counts(data, Split::train);
  std::erase(counts, 0);
  return counts.empty() ? 1 : 1.0 * std::ranges::max(counts) / std::ranges::min(counts);
}

Json data_json(const Dataset& data) {
  const ImageShape shape = data.shape();
  Json json{{"classes", data.classes()},    {"shape", {shape.channels, shape.height, shape.width}},
            {"splits", Json::object()},     {"per_class", Json::object()},
            {"imbalance", imbalance(data)}, {"skipped", Json::array()}};
  json["description"] = data.description();
  json["layout"] = data.spec().layout;
  json["objective"] = to_string(data.objective());
  json["targets"] = data.target_names();
  for (const ColumnSpec& column : data.table().inputs)
    json["columns"].push_back({{"name", column.name},
                               {"type", to_string(column.type)},
                               {"categories", column.categories}});
  for (const auto& [name, split] : splits) {
    if (split == Split::all || data.size(split) == 0) continue;
    json["splits"][name] = data.size(split);
    json["per_class"][name] = class_counts(data, split);
  }
  for (const SkippedFile& file : data.skipped())
    json["skipped"].push_back({{"path", file.path}, {"reason", file.reason}});
  return json;
}

std::string count_table(const Dataset& data) {
  std::vector<std::vector<std::string>> rows{{data.classes().empty() ? "" : "class"}};
  for (const std::string& name : data.classes()) rows.push_back({printable(name)});
  rows.push_back({"all"});
  for (const auto& [name, split] : splits) {
    if (split == Split::all || data.size(split) == 0) continue;
    auto row = rows.begin();
    row++->push_back(name);
    for (const std::size_t count : class_counts(data, split)) row++->push_back(with_commas(count));
    row->push_back(with_commas(data.size(split)));
  }
  return format_table(rows, 1);
}

std::string range_table(const Dataset& data) {
  const Tensor values = data.targets(Split::train);
  const std::vector<std::string>& names = data.target_names();
  if (data.objective() != ObjectiveKind::regression || values.values().empty()) return {};
  std::vector<std::vector<std::string>> rows{{"target", "least", "median", "most"}};
  for (std::size_t c = 0; c < names.size(); ++c) {
    std::vector<float> sorted;
    for (std::size_t i = c; i < values.values().size(); i += names.size())
      sorted.push_back(values.values()[i]);
    std::ranges::sort(sorted);
    rows.push_back({printable(names[c]), format_metric(sorted.front()),
                    format_metric(sorted[sorted.size() / 2]), format_metric(sorted.back())});
  }
  return "\n" + format_table(rows, 1);
}

std::string column_table(const Dataset& data) {
  const std::vector<ColumnSpec>& columns = data.table().inputs;
  if (columns.empty() || columns[0].name.empty()) return {};
  std::vector<std::vector<std::string>> rows{{"column", "is read as"}};
  for (const ColumnSpec& column : columns)
    rows.push_back({printable(column.name),
                    !column.categories.empty()
                        ? fmt::format("{} categories", column.categories.size())
                        : fmt::format("a {}{}{}", to_string(column.type),
                                      column.unit.empty() ? "" : " in " + printable(column.unit),
                                      column.marks_missing ? ", which may be missing" : "")});
  for (const ColumnSpec& column : data.table().others)
    rows.push_back({printable(column.name), to_string(column.type)});
  return "\n" + format_table(rows, 2);
}

std::string data_text(const Dataset& data) {
  const std::size_t targets = data.target_names().size();
  std::string text =
      fmt::format("read as {}\n{}\n\n{}{}{}", data.description(), samples_and_answers(data),
                  count_table(data), range_table(data), column_table(data));
  if (const double ratio = imbalance(data); data.classes().size() > 1 && targets == 0)
    text += fmt::format("\nbalance: the largest class has {:.1f} times the {} of the smallest{}\n",
                        ratio, samples_in(data.table()),
                        ratio >= 3 ? "; consider --class-weights balanced" : "");
  constexpr std::size_t most_listed = 20;
  const std::vector<SkippedFile>& skipped = data.skipped();
  if (!skipped.empty())
    text += fmt::format("\n{} skipped{}:\n", with_commas(skipped.size()),
                        skipped.size() > most_listed ? " (--json lists them all)" : "");
  for (const auto& [path, reason] : std::span(skipped).first(std::min(skipped.size(), most_listed)))
    text +=
        "  " +
        printable(reason.starts_with(path) ? reason : fmt::format("{}: {}", path, reason), 500) +
        "\n";
  return text;
}

void run(const DataCommand& command) {
  const std::vector<Output> outputs{{command.arrays, OutputKind::data_arrays},
                                    {command.preview, OutputKind::picture},
                                    {command.spec, OutputKind::data_spec}};
  claim_outputs(command.common, outputs, {command.data});
  // An export keeps photos small.
  const DatasetOptions& reading = command.reading;
  const Dataset data = open_data(
      command.data, command.arrays.empty() ? as_for_training(reading) : reading, command.common);
  claim_outputs(command.common, outputs, data.files());
  if (!command.arrays.empty()) data.save_npz(command.arrays);
  if (!command.spec.empty()) data.spec().save(command.spec);
  if (!command.preview.empty())
    data.save_preview(command.preview, command.augmentation, command.common.seed);
  for (const Output& output : outputs)
    if (!output.path.empty()) output.record();
  print_result(command.common.json ? to_text(data_json(data)) : data_text(data));
  for (const Output& output : outputs)
    if (!output.path.empty()) print_note(command.common, "saved " + output.path);
}

}  // namespace

void declare_data(Command program) {
  const auto flags = std::make_shared<DataCommand>();
  Command command = program.subcommand(
      "data", "Count a data set's images, and show them as training would see them",
      "convlet data digits --augment shift,rotate --preview sheet.png");
  command.positional("DATA", flags->data, data_help);
  command.add(options_of(flags->reading));
  command.add(flags->augmentation, "augment");
  command.text({"--export", "FILE.npz", "Save the images and labels for NumPy"}, flags->arrays);
  command.text({"--preview", "FILE.png", "Save a sheet with a row of images for each class"},
               flags->preview);
  command.text({"--save-spec", "FILE.json", "Save how the data was read, to edit and give as DATA"},
               flags->spec);
  command.common(flags->common);
  command.overwriting(flags->common);
  command.on_run([flags] { run(*flags); });
}

}  // namespace convlet::cli
