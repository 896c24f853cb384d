// The size of the crops that a model for masks trains on.
#pragma once

#include "app/samples/dataset_impl.h"

namespace convlet {

/// 1, 2, 4 or 8: by how much a network may shrink these images, and still draw their masks well.
int mask_scale(const Dataset::Impl& data);

/// From 96 to 384 pixels a side, by that scale, or less for small images.
ImageShape default_crop(const Dataset::Impl& data);

}  // namespace convlet
