#pragma once

#include <map>
#include <string>

#include "app/samples/dataset_impl.h"

namespace convlet {

/// Images are turned upright by their EXIF `orientations`, but some tools draw masks on the stored
/// pixels. Where a turn keeps the size, only the content shows that. This fails if those images'
/// edges match their masks clearly better without the turn.
void check_masks_are_upright(const Dataset::Impl& data,
                             const std::map<std::string, int>& orientations);

}  // namespace convlet
