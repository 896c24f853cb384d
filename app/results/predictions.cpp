#include "app/results/predictions.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>

#include "app/record/output_formats.h"
#include "app/results/results.h"
#include "runtime/system/text.h"

namespace convlet {

PredictionTable::PredictionTable(const Model& model, const ColumnChoice& choice)
    : names_(output_names(model)),
      label_is_number_(model.classes().empty() && names_.size() == 1),
      columns_(results_of(model.objective()).columns(names_, choice)) {
  columns_.insert(columns_.begin(), {.name = "input", .other = &Prediction::input});
  const std::vector<std::string> ids = model.data_spec().table.names_of(ColumnType::id);
  if (!ids.empty() && !ids[0].empty() &&
      std::ranges::count(columns_, ids[0], &PredictionColumn::name) == 0)
    columns_.push_back({.name = ids[0], .other = &Prediction::id});
}

void PredictionTable::add_truth_columns(const Prediction& first) {
  const auto label_of = [is_number = label_is_number_](const Prediction& one) {
    const std::string label = one.label.value_or("");
    const auto number = is_number ? parse_number<double>(label) : std::nullopt;
    return number ? FieldValue(*number) : FieldValue(label);
  };
  const auto group_of = [](const Prediction& one) { return one.group.value_or(""); };
  if (first.label) columns_.push_back({.name = "label", .other = label_of});
  if (first.group) columns_.push_back({.name = "group", .other = group_of});
}

OutputNames PredictionTable::member_names(const PredictionColumn& column,
                                          const Prediction& prediction) const {
  OutputNames names;
  for (const int c : prediction.*column.members) names.push_back(names_[c]);
  return names;
}

std::string PredictionTable::csv_header() const {
  std::string csv;
  for (const PredictionColumn& column : columns_) csv += csv_text(column.name) + ',';
  csv.back() = '\n';
  return csv;
}

std::string PredictionTable::csv_row(const Prediction& prediction) const {
  std::string csv;
  for (const PredictionColumn& column : columns_) {
    if (column.number) {
      fmt::format_to(std::back_inserter(csv), "{}", static_cast<float>(column.number(prediction)));
    } else if (column.other) {
      const FieldValue cell = column.other(prediction);
      const auto* text = std::get_if<std::string>(&cell.held);
      csv += text != nullptr ? csv_text(*text) : json_text(cell);
    } else {
      csv += csv_text(fmt::format("{}", fmt::join(member_names(column, prediction), "|")));
    }
    csv += ',';
  }
  csv.back() = '\n';
  return csv;
}

Record PredictionTable::json_row(const Prediction& prediction) const {
  Record row;
  ValueList list;
  for (const PredictionColumn& column : columns_) {
    FieldValue cell = column.number  ? column.number(prediction)
                      : column.other ? column.other(prediction)
                                     : FieldValue(member_names(column, prediction));
    if (!column.is_in_list) {
      row.fields.emplace_back(column.name, std::move(cell));
      continue;
    }
    list.items.push_back(std::move(cell));
    if (list.items.size() == names_.size())
      row.fields.emplace_back(column.attribute, std::exchange(list, {}));
  }
  return row;
}

}  // namespace convlet
