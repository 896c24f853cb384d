// A DataSpec as JSON, for a user to edit or for a model to store.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "convlet/dataset.h"

namespace convlet {

// By Resize, PixelType and NumberScale.
inline constexpr std::array resize_names{"stretch", "crop"};
inline constexpr std::array pixel_type_names{"uint8", "uint16", "float32"};
inline constexpr std::array number_scale_names{"pixels", "signed_pixels", "unscaled"};

bool is_spec_file(const std::string& path);

/// The options that read data as a saved spec says. What they set already stays, so that a flag or
/// a model overrides the spec.
DatasetOptions following(const DataSpec& saved, DatasetOptions options);

/// `with_measurements` adds what was measured on the training split, which a model needs.
nlohmann::ordered_json table_json(const TableSpec& table, bool with_measurements);
/// Throws nlohmann::json::exception or std::invalid_argument if it is malformed.
TableSpec table_from_json(const nlohmann::json& stored, bool with_measurements);

}  // namespace convlet
