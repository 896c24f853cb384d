#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "data/picture.h"

namespace convlet {

/// Fails if the view has no pixels for its images, is past a limit, or holds a value that is not
/// finite.
void check_view(const ImageView& view);

/// The bytes of some of the view's images, channels last: the caller's own if they lie that way,
/// and else a copy in `scratch`.
std::span<const std::uint8_t> pixels_of(const ImageView& view, std::size_t first, std::size_t count,
                                        Pixels& scratch);

/// A copy of one image.
Picture picture_of(const ImageView& view, std::size_t index);

/// Whether it holds rows of floats.
inline bool is_flat(const ImageView& view) {
  return view.type == PixelType::float32 && view.shape.height == 1 && view.shape.width == 1;
}
/// Of two dimensions if it is flat, and else of four.
ArrayView array_of(const ImageView& view);

}  // namespace convlet
