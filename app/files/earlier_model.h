#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "app/model/model_state.h"

namespace convlet {

/// Saves the model. Another file at that path is kept under a numbered name, such as
/// model.1.safetensors, and `warn` is told so.
void save_keeping_earlier(const ModelState& model, const std::filesystem::path& path,
                          const std::function<void(const std::string&)>& warn);

}  // namespace convlet
