// One image of any size, and the ways to change it.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "convlet/dataset.h"
#include "data/images.h"

namespace convlet {

struct Picture {
  ImageShape shape;
  Pixels pixels;
  DType dtype = DType::u8;

  static Picture black(ImageShape shape, DType dtype = DType::u8) {
    return {shape, Pixels(bytes_of(dtype) * image_type(shape).size()), dtype};
  }
};

/// Removes the alpha channel by compositing over white, or over black if white would leave the
/// picture blank.
void remove_opacity(Picture& picture);

/// Rescales the values so that white stays white, or becomes `white` if that is given.
void change_type(Picture& picture, DType dtype, std::optional<double> white = {});

/// Swaps dark and light.
void invert(Picture& picture);

/// Converts from channels first (CHW) to channels last (HWC).
void interleave_channels(Picture& picture);

/// What undoes an EXIF orientation, from 1 to 8: the stored axes are mirrored, and then swapped.
struct Turn {
  explicit Turn(int orientation = 1)
      : swaps_axes(orientation >= 5 && orientation <= 8),
        mirrors_columns(orientation == 2 || orientation == 3 || orientation == 7 ||
                        orientation == 8),
        mirrors_rows(orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7) {
  }

  bool swaps_axes;
  bool mirrors_columns;
  bool mirrors_rows;
};

void turn_upright(Picture& picture, int orientation);

bool is_grey(const Picture& picture);

/// Only grey and RGB can be converted into each other.
inline bool can_convert(int from, int to) { return from == to || from * to == 3; }

void change_channels(Picture& picture, int channels);
void convert(Picture& picture, ImageShape shape, Resize resize,
             Resample resample = Resample::bilinear);

/// An affine map about the image's centre, from each output pixel to its source position.
struct Warp {
  double degrees = 0;  // anticlockwise
  double scale = 1;    // below 1, the image is enlarged
  bool mirror = false;
  double x = 0;
  double y = 0;
};

/// Interpolates bilinearly, and repeats the edge pixels outside the image.
void warp(std::span<const std::uint8_t> from, ImageShape shape, const Warp& how,
          std::span<std::uint8_t> to, DType dtype = DType::u8);

/// Converts to 8 bits and one or three channels, for display. Images of more than 8 bits get their
/// contrast stretched if they do not span about black to white.
Picture displayable(Picture picture);
inline Picture displayable(const Images& images, std::size_t index) {
  return displayable({images.shape(), images[index], images.dtype()});
}

/// Shrinks a picture to at most this many pixels a side.
Picture thumbnail(Picture picture, int side = 128);

/// Arranges displayable pictures of one shape on a grey background. Rows may differ in length.
Picture contact_sheet(const std::vector<std::vector<Picture>>& rows);

/// The picture must be displayable.
std::string encode_png(const Picture& picture);
std::string encode_jpeg(const Picture& picture);

/// A copy of one image.
Picture picture_of(const ImageView& view, std::size_t index);

/// Whether it holds rows of floats.
inline bool is_flat(const ImageView& view) {
  return view.type == PixelType::float32 && view.shape.height == 1 && view.shape.width == 1;
}
/// The array has two dimensions if is_flat(view), and otherwise four.
ArrayView array_of(const ImageView& view);

}  // namespace convlet
