// Detects data sets of centred glyphs, such as MNIST, and checks whether an image matches one.
#pragma once

#include <optional>

#include "app/samples/picture.h"

namespace convlet {

/// How much ink each pixel has, from 0 to 1.
struct Ink {
  int height = 0;
  int width = 0;
  std::vector<float> values = std::vector<float>(static_cast<std::size_t>(height) * width);

  float& at(int y, int x) { return values[y * width + x]; }
  float at(int y, int x) const { return values[y * width + x]; }
};

/// The bounding box and centre of mass of some ink, in pixels. The first pixel's centre is at 0.5.
struct InkShape {
  explicit InkShape(const Ink& ink);

  int size() const { return std::max(bottom - top, right - left); }
  double x(bool by_mass) const { return by_mass ? mass_x : (left + right) / 2.0; }
  double y(bool by_mass) const { return by_mass ? mass_y : (top + bottom) / 2.0; }

  int top, left, bottom = 0, right = 0;  // bottom and right are exclusive
  double mass = 0;
  double mass_x = 0;
  double mass_y = 0;
  double stroke = 0;  // the mean width
  float peak = 0;
};

/// Returns nothing unless nearly all the images are thin strokes on a plain background, with the
/// same size and position.
std::optional<GlyphFrame> glyph_frame_of(const Images& images);

/// Validates a frame that was read from a file.
bool is_in_range(const GlyphFrame& frame);

/// The picture must have the shape of the images that the frame was measured on.
bool is_in_frame(const Picture& picture, const GlyphFrame& frame);

}  // namespace convlet
