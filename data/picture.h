// One image of any size, and the ways to change it.
#pragma once

#include <span>
#include <string>

#include "convlet/dataset.h"
#include "data/images.h"

namespace convlet {

struct Picture {
  ImageShape shape;
  Pixels pixels;
};

/// Lays a picture of 2 or 4 channels, the last of which is its opacity, over white.
void lay_over_white(Picture& picture);

/// Undoes an EXIF orientation, from 1 to 8. Number 5 swaps rows and columns.
void turn_upright(Picture& picture, int orientation);

bool is_grey(const Picture& picture);

/// Both shapes must have 1 or 3 channels. Resizing is bilinear, with antialiasing, as in Pillow.
void convert(Picture& picture, ImageShape shape, Resize resize);

/// What a warp does, about the centre. Each pixel takes its value from where this leads.
struct Warp {
  double degrees = 0;  // anticlockwise
  double scale = 1;    // below 1, the image is enlarged
  bool mirror = false;
  double x = 0;
  double y = 0;
};

/// With bilinear weights. Beyond the edge, the edge repeats.
void warp(std::span<const std::uint8_t> from, ImageShape shape, const Warp& how,
          std::span<std::uint8_t> to);

/// Pictures of one shape, in rows that may differ in length, on grey.
Picture contact_sheet(const std::vector<std::vector<Picture>>& rows);

/// The picture must have 1 or 3 channels.
std::string encode_png(const Picture& picture);

}  // namespace convlet
