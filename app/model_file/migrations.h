// Upgrades the metadata of a file from an earlier release, so that the reader knows one format.
#pragma once

#include <functional>
#include <string>

#include "model/safetensors.h"

namespace convlet {

/// `full_model_text` parses the file's model text, and returns it as this release would write it.
/// Throws nlohmann::json::exception if an entry is damaged.
void migrate(Metadata& metadata, int format, const std::function<std::string()>& full_model_text);

}  // namespace convlet
