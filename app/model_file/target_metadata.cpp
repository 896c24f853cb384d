#include "app/model_file/target_metadata.h"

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

}  // namespace convlet
