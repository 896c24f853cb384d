// The start of an ONNX graph: from what its caller gives to the model's input.
#pragma once

#include "app/model/model_state.h"
#include "app/onnx/onnx_writer.h"

namespace convlet {

struct OnnxInput {
  OnnxInput(const ModelState& model, bool is_raw);

  bool is_raw;
  std::string name = "images";
  int type = OnnxWriter::float_type;
  OnnxWriter::Dimensions sample;
  std::optional<double> white;  // black is 0. Unset for measurements, which are not scaled
};

/// Returns the name of the input as (batch, channels, height, width), ready to be normalized.
std::string write_input(OnnxWriter& onnx, const ModelState& model, const OnnxInput& input);

}  // namespace convlet
