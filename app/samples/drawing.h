// From a glyph that someone drew or photographed to an image like those of MNIST.
#pragma once

#include <optional>

#include "app/samples/picture.h"

namespace convlet {

/// A drawing is looked at in this size, or in its own if that is smaller.
constexpr int drawing_side = 480;

/// Finds the ink on any paper, and puts it into the frame. None if the picture is blank or is no
/// drawing.
std::optional<Picture> centre_drawing(Picture picture, const GlyphFrame& frame, ImageShape shape);

}  // namespace convlet
