// The results of `data` and `audit`.
#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "app/record/output_formats.h"
#include "app/results/results.h"
#include "app/samples/dataset_impl.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

std::vector<std::size_t> class_counts(const Dataset& data, Split split) {
  std::vector<std::size_t> counts(data.classes().size());
  for (const int label : data.labels(split)) ++counts[label];
  const std::vector<float>& values = data.impl()[split].values;
  for (std::size_t i = 0; i < values.size() && !counts.empty(); ++i)
    counts[i % counts.size()] += values[i] > 0 ? 1 : 0;
  return counts;
}

/// Each class's share of all the pixels of a split's masks.
std::vector<double> pixel_shares(const Dataset& data, Split split) {
  const LabelledImages& from = data.impl()[split];
  std::vector<double> shares(data.classes().size());
  for (int i = 0; i < from.masks.count(); ++i)
    for (std::size_t c = 0; c < shares.size(); ++c)
      shares[c] += 1.0 * from.values_of(i)[c] * image_type(from.masks.shape_of(i)).size() /
                   from.masks.bytes();
  return shares;
}

void add_pixel_shares(Record& record, const Dataset& data) {
  TextRows rows{{"pixels"}};
  for (const std::string& name : data.classes()) rows.push_back({printable(name)});
  rows.push_back({"ignored"});
  Record per_split;
  for (const Split split : all_splits) {
    if (!data.has_masks(split)) continue;
    const std::vector<double> shares = pixel_shares(data, split);
    per_split.add({{name_of(split), shares}});
    auto row = rows.begin();
    row++->emplace_back(name_of(split));
    double rest = 1;
    for (const double share : shares)
      row++->push_back(fmt::format("{:.2f}%", 100 * share)), rest -= share;
    row->push_back(fmt::format("{:.2f}%", 100 * std::max(rest, 0.0)));
  }
  if (rows[0].size() == 1) return;
  if (!data.spec().masks.value_or(MaskSpec{}).ignored) rows.pop_back();
  record.add({{"pixel_shares", per_split}});
  record.text += "\n" + format_table(rows, 1);
}

/// The size of the largest class / the size of the smallest that is not empty, in the training
/// split.
double imbalance(const Dataset& data) {
  const std::vector<std::size_t> images = class_counts(data, Split::train);
  std::vector<double> counts = data.has_masks(Split::train)
                                   ? pixel_shares(data, Split::train)
                                   : std::vector<double>(images.begin(), images.end());
  std::erase(counts, 0);
  return counts.empty() ? 1 : std::ranges::max(counts) / std::ranges::min(counts);
}

void add_counts(Record& record, const Dataset& data) {
  TextRows rows{{data.classes().empty() ? "" : data.impl().masks ? "images with" : "class"}};
  for (const std::string& name : data.classes()) rows.push_back({printable(name)});
  rows.push_back({"all"});
  Record sizes, per_class;
  for (const Split split : all_splits) {
    if (data.size(split) == 0) continue;
    const std::vector<std::size_t> counts = class_counts(data, split);
    sizes.add({{name_of(split), data.size(split)}});
    per_class.add({{name_of(split), counts}});
    auto row = rows.begin();
    row++->emplace_back(name_of(split));
    for (const std::size_t count : counts) row++->push_back(with_commas(count));
    row->push_back(with_commas(data.size(split)));
  }
  record.add({{"splits", sizes}, {"per_class", per_class}});
  record.text += format_table(rows, 1);
}

/// The minimum, median and maximum of each regression target.
std::string range_table(const Dataset& data) {
  const Tensor values = data.targets(Split::train);
  const std::vector<std::string>& names = data.target_names();
  if (!data.classes().empty() || values.values().empty()) return {};
  TextRows rows{{"target", "least", "median", "most"}};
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

void add_input_columns(Record& record, const TableSpec& table) {
  if (table.inputs.empty()) return;
  TextRows rows{{"column", "is read as"}};
  ValueList columns;
  for (const ColumnSpec& column : table.inputs) {
    columns.items.emplace_back(Record({{"name", column.name},
                                       {"type", to_string(column.type)},
                                       {"categories", column.categories}}));
    rows.push_back({printable(column.name),
                    !column.categories.empty()
                        ? fmt::format("{} categories", column.categories.size())
                        : fmt::format("a {}{}{}", to_string(column.type),
                                      column.unit.empty() ? "" : " in " + printable(column.unit),
                                      column.marks_missing ? ", which may be missing" : "")});
  }
  for (const ColumnSpec& column : table.others)
    rows.push_back({printable(column.name), to_string(column.type)});
  record.add({{"columns", columns}});
  if (!table.inputs[0].name.empty()) record.text += "\n" + format_table(rows, 2);
}

void add_skipped_files(Record& record, const std::vector<SkippedFile>& skipped) {
  constexpr std::size_t most_listed = 20;
  if (!skipped.empty())
    record.text += fmt::format("\n{} skipped{}:\n", with_commas(skipped.size()),
                               skipped.size() > most_listed ? " (--json lists them all)" : "");
  ValueList files;
  for (const auto& [path, reason] : skipped) {
    files.items.emplace_back(Record({{"path", path}, {"reason", reason}}));
    const std::string line =
        reason.starts_with(path) ? reason : fmt::format("{}: {}", path, reason);
    if (files.items.size() <= most_listed) record.text += "  " + printable(line, 500) + "\n";
  }
  record.add({{"skipped", files}});
}

std::string audit_text(const Audit& audit) {
  constexpr std::size_t most_listed = 10;
  const auto where = [](const AuditedImage& one) {
    return fmt::format("{} ({})", printable(one.input, 500), name_of(one.split));
  };
  const auto shown = [](const std::string& answer) {
    return answer.empty() ? "nothing" : printable(answer);
  };
  const std::string more =
      fmt::format("  and more, which {} lists\n", option("report", true).text());
  std::string text = fmt::format("{} of {} labels are doubted\n", with_commas(audit.doubted),
                                 with_commas(audit.images));
  for (const Suspect& one : std::span(audit.suspects).first(std::min(audit.doubted, most_listed)))
    text += fmt::format("  {:5.1f}%  {} is labelled {}, and looks like {}\n", 100 * one.score,
                        where(one), shown(one.answer), shown(one.likely_answer));
  if (audit.doubted > most_listed) text += more;

  const auto across = std::ranges::count_if(audit.duplicates, [](const auto& group) {
    return group.front().split != group.back().split;
  });
  text += fmt::format("groups of duplicates: {}, of which {} across splits\n",
                      with_commas(audit.duplicates.size()), across);
  for (const auto& group :
       std::span(audit.duplicates).first(std::min(audit.duplicates.size(), most_listed)))
    text += fmt::format("  {} and {}{}\n", where(group.front()), where(group.back()),
                        group.size() > 2 ? fmt::format(", and {} more", group.size() - 2) : "");
  return audit.duplicates.size() > most_listed ? text + more : text;
}

}  // namespace

Record record_of(const Dataset& data) {
  const ImageShape shape = data.shape();
  const double ratio = imbalance(data);
  Record record({{"description", data.description()},
                 {"layout", data.spec().layout},
                 {"objective", to_string(data.objective())},
                 {"classes", data.classes()},
                 {"targets", data.target_names()},
                 {"shape", std::vector{shape.channels, shape.height, shape.width}},
                 {"imbalance", ratio}});
  record.text =
      fmt::format("read as {}\n{}\n\n", data.description(),
                  data.impl().masks ? fmt::format("{} classes, to be trained on crops of {}",
                                                  data.classes().size(), shape.to_string())
                                    : samples_and_outputs(data));
  add_counts(record, data);
  add_pixel_shares(record, data);
  record.text += range_table(data);
  add_input_columns(record, data.table());
  if (data.classes().size() > 1 && data.target_names().empty() && !data.impl().keeps_whole_images())
    record.text +=
        fmt::format("\nbalance: the largest class has {:.1f} times the {} of the smallest{}\n",
                    ratio, samples_in(data.table()),
                    ratio >= 3 ? "; consider " + option("class_weights", "balanced").text() : "");
  add_skipped_files(record, data.skipped());
  return record;
}

Record record_of(const Audit& audit, const Dataset& data) {
  const auto image = [](const AuditedImage& one) {
    return Record("AuditedImage",
                  {{"input", one.input}, {"split", name_of(one.split)}, {"index", one.index}})
        .add_python({{"label", one.answer}});
  };
  // A class or a set of labels is text in JSON, and a target is a number.
  const auto answer = [&](const std::string& text, const std::vector<float>& targets) {
    if (!data.classes().empty()) return FieldValue(text);
    return targets.size() == 1 ? FieldValue(targets[0]) : FieldValue(targets);
  };
  const auto suspect = [&](const Suspect& one) {
    return Record("Suspect", image(one).fields)
        .add_json({{"label", answer(one.answer, one.targets)},
                   {"likely", answer(one.likely_answer, one.likely_targets)}})
        .add_python({{"likely", one.likely_answer}})
        .add({{"score", one.score}});
  };
  const auto group_in_json = [](const std::vector<AuditedImage>& group) {
    return Record({{"inputs", list_of(group, [](const auto& one) { return one.input; })},
                   {"splits", list_of(group, [](const auto& one) { return name_of(one.split); })}});
  };
  const auto group_in_python = [&](const auto& group) { return list_of(group, image); };
  Record record = record_on(audit.device, "Audit",
                            {{"images", audit.images},
                             {"doubted", audit.doubted},
                             {"suspects", list_of(audit.suspects, suspect)}});
  record.text = audit_text(audit);
  return record.add_json({{"duplicates", list_of(audit.duplicates, group_in_json)}})
      .add_python({{"duplicates", list_of(audit.duplicates, group_in_python)},
                   {"report", unless_empty(audit.report)}});
}

std::string suspects_csv(const Audit& audit) {
  std::string csv = "input,split,index,label,likely,score\n";
  for (const Suspect& one : audit.suspects)
    csv += fmt::format("{},{},{},{},{},{}\n", csv_text(one.input), name_of(one.split), one.index,
                       csv_text(one.answer), csv_text(one.likely_answer), one.score);
  return csv;
}

}  // namespace convlet
