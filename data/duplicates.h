// Finding images that are nearly the same, in time that grows only with their number.
#pragma once

#include <vector>

#include "data/images.h"

namespace convlet {

/// Groups of indices, each in order. A copy may have another size, quality or brightness. Among
/// photos it may also be mirrored.
std::vector<std::vector<int>> find_duplicates(const Images& images, bool are_photos);

}  // namespace convlet
