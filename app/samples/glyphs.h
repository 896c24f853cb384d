// Centred glyphs, such as MNIST's digits: telling that a set has them, and whether an image fits
// in.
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

/// Of some ink. Places are in pixels, and the first pixel's middle is at 0.5.
struct InkShape {
  explicit InkShape(const Ink& ink);

  int size() const { return std::max(bottom - top, right - left); }
  double x(bool by_mass) const { return by_mass ? mass_x : (left + right) / 2.0; }
  double y(bool by_mass) const { return by_mass ? mass_y : (top + bottom) / 2.0; }

  int top, left, bottom = 0, right = 0;  // the last two lie just outside
  double mass = 0;
  double mass_x = 0;
  double mass_y = 0;
  double stroke = 0;  // the mean width
  float peak = 0;
};

/// None unless nearly all the images are thin strokes on a plain ground, of one size and in one
/// place.
std::optional<GlyphFrame> glyph_frame_of(const Images& images);

/// For a frame that comes from a file.
bool is_in_range(const GlyphFrame& frame);

/// The picture has the shape of the images that the frame was measured on.
bool is_in_frame(const Picture& picture, const GlyphFrame& frame);

}  // namespace convlet
