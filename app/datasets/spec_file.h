// A DataSpec as JSON, for a user to edit or for a model to store.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "convlet/dataset.h"

namespace convlet {

bool is_spec_file(const std::string& path);

/// The options that read data as a saved spec says. What they set already stays, so that a flag or
/// a model overrides the spec.
DatasetOptions following(const DataSpec& saved, DatasetOptions options);

/// `with_measurements` adds what was measured on the training split, which a model needs.
nlohmann::ordered_json table_json(const TableSpec& table, bool with_measurements);
/// Throws nlohmann::json::exception or std::invalid_argument if it is malformed.
TableSpec table_from_json(const nlohmann::json& stored, bool with_measurements);

}  // namespace convlet
