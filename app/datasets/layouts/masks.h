// Recognizes segmentation masks and detection boxes, which Convlet cannot train on. Each function
// gives an error message with its fix, or an empty string if it finds none.
#pragma once

#include <string>

#include "app/datasets/layouts/readers.h"

namespace convlet {

/// Looks for masks among the files that would be read as samples.
std::string masks_among(const Source& source, const Search& search);

/// Looks for masks or boxes anywhere below the folder.
std::string masks_or_boxes_below(const fs::path& folder, const Search& search);

}  // namespace convlet
