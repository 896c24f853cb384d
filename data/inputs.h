#pragma once

#include <optional>
#include <string>
#include <vector>

#include "convlet/dataset.h"
#include "data/images.h"

namespace convlet {

struct NamedImages {
  Images images;
  std::vector<std::string> names{};
};

/// Reads what `predict` is given: image files, folders of them, IDX files and data sets.
NamedImages read_inputs(const std::vector<std::string>& inputs, ImageShape shape,
                        std::optional<Split> split);

void check_shape(const std::string& source, ImageShape found, ImageShape wanted);

}  // namespace convlet
