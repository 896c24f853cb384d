// Starting from weights that were trained for something else.
#pragma once

#include "app/model_file/model_file.h"
#include "convlet/model_options.h"

namespace convlet {

/// Loads the file's weights into the model. A last layer of another size keeps its initial weights,
/// and so does a head that has replaced the one of `base`. Any other mismatch fails.
void take_weights(const ModelFile& file, const ModelText& base, const ModelOptions& options,
                  ModelState& model);

}  // namespace convlet
