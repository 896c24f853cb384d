// The models that have a name, all written in the model language.
#pragma once

#include <string>
#include <vector>

#include "convlet/core/model_text.h"

namespace convlet {

std::vector<std::string> built_in_model_names();

/// From a built-in's name, the path of a file, or the text itself.
ModelText resolve_model(const std::string& model);

/// With a `scale` above 1, the first layer shrinks the image by that factor, and the last undoes
/// it.
std::string unet_text(int scale);

// In imagenet.cpp.
std::string resnet18_text();
std::string resnet50_text();
std::string mobilenet_v2_text();
std::string mobilenet_v3_text();
std::string efficientnet_b0_text();
std::string convnext_tiny_text();

}  // namespace convlet
