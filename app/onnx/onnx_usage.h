// What the caller of an ONNX file must still do, as metadata and as text.
#pragma once

#include "app/onnx/onnx_input.h"

namespace convlet {

/// The model's calibration, if it was fitted with dropout in the mode that the file has.
std::optional<Calibration> exported_calibration(const ModelState& model,
                                                const ExportOptions& options);

/// Lists only the steps that the graph does not do itself.
ExportResult usage_of(const ModelState& model, const OnnxInput& input,
                      const ExportOptions& options);

}  // namespace convlet
