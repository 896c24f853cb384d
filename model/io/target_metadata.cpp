#include "model/io/target_metadata.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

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

// JSON has null for what is not finite.
nlohmann::json table_json(const TableLayout& table) {
  nlohmann::json stored{{"inputs", nlohmann::json::array()},
                        {"targets", table.targets},
                        {"id", table.id},
                        {"width_without_header", table.width_without_header},
                        {"decimal_commas", table.has_decimal_commas}};
  for (const TableColumn& column : table.inputs) {
    nlohmann::json entry{{"name", column.name}};
    if (column.categories.empty())
      entry.update({{"fill", column.fill},
                    {"marks_missing", column.marks_missing},
                    {"least", column.least},
                    {"most", column.most}});
    else
      entry["categories"] = column.categories;
    if (column.is_date) entry["date"] = column.day_first ? "day first" : "month first";
    stored["inputs"].push_back(std::move(entry));
  }
  return stored;
}

bool read_table(const nlohmann::json& stored, TableLayout& table) {
  table = {{},
           stored.at("targets"),
           stored.at("id"),
           stored.at("width_without_header"),
           stored.at("decimal_commas")};
  for (const nlohmann::json& entry : stored.at("inputs")) {
    TableColumn& column = table.inputs.emplace_back(TableColumn{entry.at("name")});
    if (entry.contains("categories") && !entry["categories"].get_to(column.categories).empty())
      continue;
    const auto number = [&](const char* key, double if_null) {
      return entry.at(key).is_null() ? if_null : entry[key].get<double>();
    };
    column = {column.name,
              {},
              entry.contains("date"),
              number("fill", NAN),
              entry.at("marks_missing"),
              number("least", -HUGE_VAL),
              number("most", HUGE_VAL),
              entry.value("date", "") == "day first"};
    if (column.least > column.most) return false;
  }
  return true;
}

}  // namespace convlet
