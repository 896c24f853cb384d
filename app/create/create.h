// Creates a model: its layers, its initial weights and its preprocessing.
#pragma once

#include <string>

#include "app/hub/backbones.h"
#include "app/model/model_state.h"
#include "convlet/model_options.h"

namespace convlet {

class ModelFile;

ModelState create_model(const std::string& model, const Dataset::Impl& data,
                        const ModelOptions& options);

/// The layers that follow a backbone's standardized features.
constexpr const char* linear_head = "dropout(0.2) dense";

/// A frozen backbone with options.weights, followed by an untrained `scale` and linear_head.
ModelState create_on_backbone(const Backbone& backbone, const Dataset::Impl& data,
                              const ModelOptions& options);

/// Loads the file's weights into the model. A last layer of another size keeps its initial weights,
/// and so does a head that has replaced the one of `whole`. Any other mismatch fails.
/// In pretrained.cpp.
void take_weights(const ModelFile& file, const ModelText& whole, const ModelOptions& options,
                  ModelState& model);

}  // namespace convlet
