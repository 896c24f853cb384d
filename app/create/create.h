// A new model: its layers, its first weights, and how it will prepare images.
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

/// What follows the standardized features of a base.
constexpr const char* linear_head = "dropout(0.2) dense";

/// The whole base, frozen, with options.weights, and a `scale` and a linear_head that are yet to be
/// fitted.
ModelState create_on_base(const Base& base, const Dataset::Impl& data, const ModelOptions& options);

/// How to open data for a model that is yet to be created, as far as its weights tell.
DatasetOptions data_options_for(const std::string& model, const ModelOptions& options);

}  // namespace convlet
