// Creates a model: its layers, its initial weights and its preprocessing.
#pragma once

#include <string>
#include <vector>

#include "app/hub/backbones.h"
#include "app/model/model_state.h"
#include "convlet/model_options.h"

namespace convlet {

ModelState create_model(const std::string& model, const Dataset::Impl& data,
                        const ModelOptions& options);
ModelState create_model(const std::string& model, ImageShape shape,
                        std::vector<std::string> classes, const ModelOptions& options);

ModelState model_from_parts(const ModelParts& parts);

/// The layers that follow a backbone's standardized features.
constexpr const char* linear_head = "dropout(0.2) dense";

/// A frozen backbone with options.weights, followed by an untrained `scale` and linear_head.
ModelState create_on_base(const Base& base, const Dataset::Impl& data, const ModelOptions& options);

/// How to open data for a model that is yet to be created, as far as its weights tell.
DatasetOptions data_options_for(const std::string& model, const ModelOptions& options);

}  // namespace convlet
