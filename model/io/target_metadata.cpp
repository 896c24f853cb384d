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
  nlohmann::json stored{{"is_known", model.knows_noise}, {"fits", nlohmann::json::array()}};
  for (const auto& [factor, floor] : model.noise_fits)
    stored["fits"].push_back({{"factor", factor}, {"floor", floor}});
  return stored;
}

bool read_noise(const nlohmann::json& stored, ModelState& model) {
  std::vector<NoiseFit>& fits = model.noise_fits;
  fits.clear();
  for (const nlohmann::json& fit : stored.at("fits"))
    fits.push_back({fit.at("factor"), fit.at("floor")});
  return (fits.empty() || fits.size() == model.target_scale.mean.size()) &&
         std::ranges::all_of(fits,
                             [](const NoiseFit& fit) { return fit.factor > 0 && fit.floor >= 0; });
}

nlohmann::json table_json(const TableLayout& table) {
  nlohmann::json stored{{"inputs", nlohmann::json::array()}, {"targets", table.targets}};
  for (const TableColumn& column : table.inputs) {
    nlohmann::json entry{{"name", column.name}};
    if (column.categories.empty())
      entry.update({{"fill", column.fill},
                    {"date", column.is_date},
                    {"marks_missing", column.marks_missing}});
    else
      entry["categories"] = column.categories;
    stored["inputs"].push_back(std::move(entry));
  }
  return stored;
}

TableLayout table_from(const nlohmann::json& stored) {
  TableLayout table{{}, stored.at("targets")};
  for (const nlohmann::json& entry : stored.at("inputs")) {
    const nlohmann::json fill = entry.value("fill", nlohmann::json(0));  // JSON has null for NaN
    table.inputs.push_back({entry.at("name"), entry.value("categories", std::vector<std::string>()),
                            entry.value("date", false), fill.is_null() ? NAN : fill.get<double>(),
                            entry.value("marks_missing", false)});
  }
  return table;
}

}  // namespace convlet
