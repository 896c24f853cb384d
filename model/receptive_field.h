// What it takes to run a fully convolutional network on an image of any size, or on tiles of it.
#pragma once

#include "convlet/core/network.h"

namespace convlet {

struct ReceptiveField {
  struct Axis {
    int stride = 1;  // the input's side must be a multiple of this
    /// The pixels that a tile needs on each side, for its results to equal the whole image's. It is
    /// a multiple of the stride.
    int margin = 0;
  };

  Axis y;
  Axis x;
  /// False if results depend on the whole image or on its size, as with global pooling. No margin
  /// is then enough.
  bool is_local = true;
};

/// Fails if the network's weights depend on the size of its input.
ReceptiveField receptive_field(const Architecture& architecture);

/// The most values that a forward pass holds at once, for each pixel of its input, without fusion.
double values_per_pixel(const Architecture& architecture, Mode mode);

}  // namespace convlet
