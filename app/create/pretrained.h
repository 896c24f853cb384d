// Starting from weights that were trained for something else.
#pragma once

#include "app/model_file/model_file.h"
#include "convlet/model_options.h"

namespace convlet {

/// Loads the file over the model's starting values. A last layer of another size keeps those, and
/// so does a new head, which has replaced that of `base`. Any other mismatch fails.
void take_weights(const ModelFile& file, const ModelText& base, const ModelOptions& options,
                  ModelState& model);

}  // namespace convlet
