// A new model: its layers, its first weights, and how it will prepare images.
#pragma once

#include <string>
#include <vector>

#include "convlet/model_options.h"
#include "model/model_state.h"

namespace convlet {

ModelState create_model(const std::string& model, const Dataset::Impl& data,
                        const ModelOptions& options);
ModelState create_model(const std::string& model, ImageShape shape,
                        std::vector<std::string> classes, const ModelOptions& options);

/// How to open data for a model that is yet to be created, as far as its weights tell.
DatasetOptions data_options_for(const std::string& model, const ModelOptions& options);

}  // namespace convlet
