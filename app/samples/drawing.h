// Turns a drawn or photographed character into an image like those of MNIST.
#pragma once

#include <optional>

#include "app/samples/picture.h"

namespace convlet {

/// A larger drawing is scaled down to this size before it is analysed.
constexpr int drawing_side = 480;

/// Separates the ink from the paper, and centres it in the frame. Returns nothing if the picture is
/// blank or is not a drawing.
std::optional<Picture> centre_drawing(Picture picture, const GlyphFrame& frame, ImageShape shape);

}  // namespace convlet
