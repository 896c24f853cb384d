// Starting from weights that were trained for something else.
#pragma once

#include "convlet/model_options.h"
#include "model/io/model_file.h"

namespace convlet {

/// Whether foreign weights for this model are taken to be ImageNet's, with its preprocessing.
bool is_imagenet_base(const ModelText& text);

inline const DatasetOptions imagenet_images{.shape = ImageShape{3, 224, 224},
                                            .resize = Resize::crop};
inline const Normalization imagenet_normalization{{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}};

/// A file of ImageNet weights for a built-in model. It is downloaded the first time.
std::filesystem::path pretrained_weights(
    const std::string& model, const std::function<void(const LoadProgress&)>& on_progress);

/// Loads the file over the model's starting values. A last layer of another size keeps those, and
/// so does a new head, which has replaced that of `base`. Any other mismatch fails.
void take_weights(const ModelFile& file, const ModelText& base, const ModelOptions& options,
                  ModelState& model);

}  // namespace convlet
