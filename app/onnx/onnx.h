#pragma once

#include <filesystem>

#include "app/model/model_state.h"
#include "convlet/model_options.h"

namespace convlet {

ExportResult export_onnx(const ModelState& model, const std::filesystem::path& path,
                         const ExportOptions& options);

}  // namespace convlet
