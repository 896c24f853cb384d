#pragma once

#include <filesystem>

#include "convlet/model_options.h"
#include "model/model_state.h"

namespace convlet {

ExportResult export_onnx(const ModelState& model, const std::filesystem::path& path,
                         const ExportOptions& options);

}  // namespace convlet
