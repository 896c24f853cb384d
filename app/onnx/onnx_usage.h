// What the caller of an ONNX file must still do, as metadata and as text.
#pragma once

#include "app/onnx/onnx_input.h"

namespace convlet {

/// The model's, if it is for the passes that the file makes: a single one, or several.
std::optional<Calibration> exported_calibration(const ModelState& model,
                                                const ExportOptions& options);

/// It leaves out all that the graph does.
ExportResult usage_of(const ModelState& model, const OnnxInput& input,
                      const ExportOptions& options);

}  // namespace convlet
