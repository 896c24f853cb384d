// The entries of a model file for what is not a classifier of images: its objective and its table.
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

/// The parts of the spec that no other entry has. Empty if there are none.
std::string data_spec_text(const Preparation& preparation);
bool read_data_spec(const nlohmann::json& stored, Preparation& preparation);
/// Format 3 has this entry in its place.
bool read_old_table(const nlohmann::json& stored, Preparation& preparation);

}  // namespace convlet
