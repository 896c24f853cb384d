// The metadata entries that depend on the task.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "app/model/model_state.h"

namespace convlet {

// The readers throw nlohmann::json::exception, or return false, if an entry is damaged.
nlohmann::json objective_json(const ModelState& model);
bool read_objective_kind(const nlohmann::json& stored, ObjectiveKind& kind);
bool read_target_scale(const nlohmann::json& stored, std::size_t targets, TargetScale& scale);

nlohmann::json noise_json(const ModelState& model);
/// Of the member with that place, from 0.
bool read_noise(const nlohmann::json& stored, std::size_t member, ModelState& model);

}  // namespace convlet
