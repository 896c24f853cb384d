#pragma once

#include <filesystem>

#include "app/model/model_state.h"
#include "app/onnx/onnx_writer.h"
#include "convlet/model_options.h"

namespace convlet {

ExportResult export_onnx(const ModelState& model, const std::filesystem::path& path,
                         const ExportOptions& options);

/// Ends the graph with the members' mean probabilities. `link` is the ONNX op that gives those.
void write_probabilities(OnnxWriter& onnx, const ModelState& model, OnnxWriter::Names logits,
                         const char* link, double temperature);

}  // namespace convlet
