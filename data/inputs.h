#pragma once

#include <optional>
#include <string>
#include <vector>

#include "convlet/dataset.h"
#include "data/images.h"

namespace convlet {

struct NamedImages {
  Images images;
  std::vector<std::string> names;
};

/// Reads what `predict` is given: image files, folders of them, and one split of data sets.
/// The options must have a shape.
NamedImages read_inputs(const std::vector<std::string>& inputs, const DatasetOptions& options,
                        std::optional<Split> split);

}  // namespace convlet
