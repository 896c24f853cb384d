#include "app/model_file/target_metadata.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "app/datasets/spec_file.h"

namespace convlet {

nlohmann::json objective_json(const ModelState& model) {
  nlohmann::json stored{{"kind", to_string(model.kind())}};
  if (model.kind() == ObjectiveKind::regression)
    stored.update({{"mean", model.target_scale.mean}, {"std", model.target_scale.deviation}});
  return stored;
}

bool read_objective_kind(const nlohmann::json& stored, ObjectiveKind& kind) {
  return std::ranges::any_of(all_objectives, [&](ObjectiveKind one) {
    return stored.at("kind") == to_string(kind = one);
  });
}

bool read_target_scale(const nlohmann::json& stored, std::size_t targets, TargetScale& scale) {
  scale = {stored.at("mean"), stored.at("std")};
  return scale.mean.size() == targets && scale.deviation.size() == targets &&
         std::ranges::all_of(scale.deviation, [](double x) { return x > 0; });
}

nlohmann::json noise_json(const ModelState& model) {
  nlohmann::json stored{{"is_known", model.knows_noise}, {"widths", model.fitted.interval_widths}};
  for (const ModelState* member : model.with_members()) {
    nlohmann::json fits = nlohmann::json::array();
    for (const auto& [factor, floor] : member->fitted.noise_fits)
      fits.push_back({{"factor", factor}, {"floor", floor}});
    stored["fits"].push_back(std::move(fits));
  }
  return stored;
}

bool read_noise(const nlohmann::json& stored, std::size_t member, ModelState& model) {
  std::vector<NoiseFit>& fits = model.fitted.noise_fits;
  fits.clear();
  for (const nlohmann::json& fit : stored.at("fits").at(member))
    fits.push_back({fit.at("factor"), fit.at("floor")});
  stored.at("widths").get_to(model.fitted.interval_widths);
  const auto suits = [&](const auto& list) {
    return list.empty() || list.size() == model.target_scale.mean.size();
  };
  return suits(fits) && std::ranges::all_of(model.fitted.interval_widths, suits) &&
         std::ranges::all_of(fits,
                             [](const NoiseFit& fit) { return fit.factor > 0 && fit.floor >= 0; });
}

std::string data_spec_text(const Preparation& preparation) {
  nlohmann::ordered_json stored;
  if (const TableSpec& table = preparation.table; !table.inputs.empty() || !table.others.empty())
    stored["table"] = table_json(table, true);
  if (preparation.pixels && preparation.pixels->white > 0)
    stored["white"] = preparation.pixels->white;
  if (preparation.pixels && !preparation.pixels->unit.empty())
    stored["unit"] = preparation.pixels->unit;
  return stored.is_null() ? ""
                          : stored.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

bool read_data_spec(const nlohmann::json& stored, Preparation& preparation) try {
  if (stored.contains("table")) preparation.table = table_from_json(stored["table"], true);
  if (preparation.pixels) {
    preparation.pixels->white = stored.value("white", 0.0);
    preparation.pixels->unit = stored.value("unit", "");
  }
  return true;
} catch (const std::invalid_argument&) {
  return false;
}

bool read_old_table(const nlohmann::json& stored, Preparation& preparation) {
  const bool has_decimal_commas = stored.at("decimal_commas");
  const char mark = has_decimal_commas ? ',' : '.';
  TableSpec& table = preparation.table = {
      {}, {}, stored.at("width_without_header"), has_decimal_commas ? ';' : ',', true};
  for (const nlohmann::json& name : stored.at("targets"))
    table.others.push_back({.name = name, .type = ColumnType::target});
  if (const std::string id = stored.at("id"); !id.empty())
    table.others.push_back({.name = id, .type = ColumnType::id});
  for (const nlohmann::json& entry : stored.at("inputs")) {
    ColumnSpec& column =
        table.inputs.emplace_back(ColumnSpec{entry.at("name"), ColumnType::category});
    column.is_of_format_3 = true;
    if (entry.contains("categories") && !entry["categories"].get_to(column.categories).empty())
      continue;
    const auto number = [&](const char* key, double if_null) {
      return entry.at(key).is_null() ? if_null : entry[key].get<double>();
    };
    column.type = entry.contains("date") ? ColumnType::date : ColumnType::number;
    column.decimal_mark = mark;
    column.date_order =
        entry.value("date", "") == "day first" ? DateOrder::day_first : DateOrder::month_first;
    column.range = column.clip = {number("least", -HUGE_VAL), number("most", HUGE_VAL)};
    column.is_required = entry.at("fill").is_null();
    if (!column.is_required) column.fill = entry["fill"].get<double>();
    column.marks_missing = entry.at("marks_missing");
    // Words among the training numbers counted as missing, and were not recorded.
    if (column.marks_missing) column.missing = {"*"};
    if (column.clip.least > column.clip.most) return false;
  }
  return true;
}

}  // namespace convlet
