#include "cli/prediction_table.h"

#include <fmt/ranges.h>

#include "cli/csv.h"
#include "runtime/system/text.h"

namespace convlet::cli {

PredictionTable::PredictionTable(const Model& model, const Sampling& sampling, bool with_entropy,
                                 bool tells_unknown)
    : objective_(model.objective()),
      names_(model.classes().empty() ? model.target_names() : model.classes()) {
  const bool sampled = sampling.mc_samples > 0 || sampling.passes > 1;
  const bool has_classes = objective_ == ObjectiveKind::classification;
  columns_.push_back({"input", {}, [](const Prediction& one) { return Json(one.input); }});
  switch (objective_) {
    case ObjectiveKind::classification: add_class_columns(sampled, with_entropy); break;
    case ObjectiveKind::multi_label: add_label_columns(sampled); break;
    case ObjectiveKind::regression: add_number_columns(); break;
  }
  if (tells_unknown) {
    columns_.push_back({"distance", &Prediction::distance});
    columns_.push_back({"unknown", {}, [](const Prediction& one) { return Json(one.unknown); }});
  }
  if (has_classes && sampling.calibrated)
    columns_.push_back({"prediction_set", {}, [this](const Prediction& one) {
                          return Json(named(one.prediction_set));
                        }});
  if (has_classes) add_probabilities();
  const std::vector<std::string> ids = model.data_spec().table.names_of(ColumnType::id);
  const std::string id = ids.empty() ? "" : ids[0];
  if (!id.empty() && std::ranges::count(columns_, id, &Column::name) == 0)
    columns_.push_back({id, {}, [](const Prediction& one) { return Json(one.id); }});
}

void PredictionTable::add_answers_of(const Prediction& first) {
  const bool is_number = objective_ == ObjectiveKind::regression && names_.size() == 1;
  if (first.label)
    columns_.push_back({"label", {}, [is_number](const Prediction& one) {
                          const std::string label = one.label.value_or("");
                          const auto number =
                              is_number ? parse_number<double>(label) : std::nullopt;
                          return number ? Json(*number) : Json(label);
                        }});
  if (first.group)
    columns_.push_back(
        {"group", {}, [](const Prediction& one) { return Json(one.group.value_or("")); }});
}

void PredictionTable::add_class_columns(bool sampled, bool with_entropy) {
  columns_.push_back(
      {"class", {}, [this](const Prediction& one) { return Json(names_[one.class_index]); }});
  columns_.push_back({"confidence", &Prediction::confidence});
  if (sampled) columns_.push_back({"std", &Prediction::standard_deviation});
  if (sampled || with_entropy) columns_.push_back({"entropy", &Prediction::entropy});
  if (!sampled) return;
  columns_.push_back({"mutual_information", &Prediction::mutual_information});
  columns_.push_back({"variation_ratio", &Prediction::variation_ratio});
}

void PredictionTable::add_label_columns(bool sampled) {
  columns_.push_back(
      {"labels", {}, [this](const Prediction& one) { return Json(named(one.labels)); }});
  add_probabilities();
  if (!sampled) return;
  columns_.push_back({"entropy", &Prediction::entropy});
  columns_.push_back({"mutual_information", &Prediction::mutual_information});
  for (const auto& [key, field] : {std::pair{"std", &LabelDoubt::standard_deviation},
                                   {"entropy", &LabelDoubt::entropy},
                                   {"mutual_information", &LabelDoubt::mutual_information}})
    for (std::size_t c = 0; c < names_.size(); ++c)
      columns_.push_back(
          {fmt::format("{}_{}", key, names_[c]),
           [c, field = field](const Prediction& one) { return one.label_doubts[c].*field; },
           {},
           fmt::format("{}_per_label", key)});
}

void PredictionTable::add_number_columns() {
  for (std::size_t c = 0; c < names_.size(); ++c)
    for (const auto& [key, field] : {std::pair{"mean", &Estimate::mean},
                                     {"std", &Estimate::standard_deviation},
                                     {"epistemic_std", &Estimate::epistemic_std},
                                     {"aleatoric_std", &Estimate::aleatoric_std},
                                     {"lower", &Estimate::lower},
                                     {"upper", &Estimate::upper}})
      columns_.push_back(
          {names_.size() == 1 ? key : fmt::format("{}_{}", key, names_[c]),
           [c, field = field](const Prediction& one) { return one.estimates[c].*field; }});
}

void PredictionTable::add_probabilities() {
  for (std::size_t c = 0; c < names_.size(); ++c)
    columns_.push_back({"p_" + names_[c],
                        [c](const Prediction& one) { return one.probabilities[c]; },
                        {},
                        "probabilities"});
}

std::vector<std::string> PredictionTable::named(const std::vector<int>& places) const {
  std::vector<std::string> names;
  names.reserve(places.size());
  for (const int c : places) names.push_back(names_[c]);
  return names;
}

std::string PredictionTable::csv_header() const {
  std::string csv;
  for (const Column& column : columns_) csv += csv_text(column.name) + ',';
  csv.back() = '\n';
  return csv;
}

std::string PredictionTable::csv_row(const Prediction& prediction) const {
  std::string csv;
  for (const Column& column : columns_) {
    if (column.number)
      fmt::format_to(std::back_inserter(csv), "{}", static_cast<float>(column.number(prediction)));
    else if (const Json cell = column.other(prediction); cell.is_array())
      csv += csv_text(fmt::format("{}", fmt::join(cell.get<std::vector<std::string>>(), "|")));
    else
      csv += cell.is_string() ? csv_text(cell) : cell.dump();
    csv += ',';
  }
  csv.back() = '\n';
  return csv;
}

std::string PredictionTable::json_row(const Prediction& prediction) const {
  Json row;
  for (const Column& column : columns_) {
    const Json cell = column.number ? Json(column.number(prediction)) : column.other(prediction);
    if (column.json_list.empty())
      row[column.name] = cell;
    else
      row[column.json_list].push_back(cell);
  }
  std::string text = ",";
  for (const char c : "\n" + std::string(trimmed(to_text(row))))
    text += c == '\n' ? "\n    " : std::string(1, c);
  return text;
}

}  // namespace convlet::cli
