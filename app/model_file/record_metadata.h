// The entries of a model file that tell which samples it has met.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "app/model/model_state.h"
#include "model/safetensors.h"

namespace convlet {

/// Adds `split`, `fitted_on` and `out_of_fold`, and an older file's `hold_out` and `trained_on`.
void write_sample_records(const ModelState& model, Metadata& metadata);

// The readers throw nlohmann::json::exception, or return false, if an entry is damaged.
bool read_keys(const nlohmann::json& stored, KeySet& keys);
bool read_split(const nlohmann::json& stored, SplitRecord& record);
bool read_out_of_fold(const nlohmann::json& stored, ModelState& model);

}  // namespace convlet
