// Writes masks of class indices in the form that the training masks had.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "app/samples/picture.h"

namespace convlet {

/// A PNG with the spec's grey values, palette indices or colours. Without a spec, it holds the
/// class indices. `classes` has one channel of bytes.
std::string encode_mask(Picture classes, const std::optional<MaskSpec>& spec);

/// The masks' own colour for a class, if they had colours. Otherwise it is from a fixed palette, in
/// which class 0 is black. An ignored pixel is grey.
std::array<std::uint8_t, 3> class_colour(int index, const std::optional<MaskSpec>& spec);

}  // namespace convlet
