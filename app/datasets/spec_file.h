// A DataSpec as JSON, for a user to edit or for a model to store.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "convlet/dataset.h"

namespace convlet {

// Indexed by Resize, PixelType and NumberScale.
inline constexpr auto resize_names = std::to_array({"stretch", "crop"});
inline constexpr auto pixel_type_names = std::to_array({"uint8", "uint16", "float32"});
inline constexpr auto number_scale_names = std::to_array({"pixels", "signed_pixels", "unscaled"});

const char* name_of_value(auto enumerator, const auto& names) {
  return names.at(static_cast<std::size_t>(enumerator));
}

/// The position of object[key] among the names. Throws std::invalid_argument if it is not one.
std::size_t index_of_name(const nlohmann::json& object, const char* key,
                          const std::vector<std::string>& names);

template <class Enum>
Enum value_named(const nlohmann::json& object, const char* key, const auto& names) {
  return static_cast<Enum>(index_of_name(object, key, {names.begin(), names.end()}));
}

/// Leaves `value` as it is if the object lacks the key.
template <class Enum>
void read_enum(const auto& object, const char* key, const auto& names, Enum& value) {
  if (object.contains(key)) value = value_named<Enum>(object, key, names);
}

bool is_spec_file(const std::string& path);

/// Fills in the unset options from a saved spec, so that a flag or a model overrides the spec.
DatasetOptions following(const DataSpec& saved, DatasetOptions options);

nlohmann::ordered_json masks_json(const MaskSpec& masks);
/// Throws as table_from_json does.
MaskSpec masks_from_json(const nlohmann::json& stored);

/// `with_measurements` adds what was measured on the training split, which a model needs.
nlohmann::ordered_json table_json(const TableSpec& table, bool with_measurements);
/// Throws nlohmann::json::exception or std::invalid_argument if it is malformed.
TableSpec table_from_json(const nlohmann::json& stored, bool with_measurements);

}  // namespace convlet
