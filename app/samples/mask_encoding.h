// Writes masks of class indices in the form that the training masks had.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "app/samples/picture.h"

namespace convlet {

/// A PNG with the spec's grey values, palette indices or colours. Without a spec, it holds the
/// class indices. `classes` has one channel of bytes, and `image` names what it is the mask of.
std::string encode_mask(const Picture& classes, const std::optional<MaskSpec>& spec,
                        std::string_view image = {});
/// Whether encode_mask made a file.
bool is_saved_mask(std::string_view png);
/// Whether a file is just as encode_mask made it for this image.
bool is_unedited_mask(std::string_view png, std::string_view image);

/// The masks' own colour for a class, if they had colours. Otherwise it is from a fixed palette, in
/// which class 0 is black. An ignored pixel is grey.
std::array<std::uint8_t, 3> class_colour(int index, const std::optional<MaskSpec>& spec);
/// A mask in those colours, at another size.
Picture coloured_mask(Picture classes, int height, int width, const std::optional<MaskSpec>& spec);

}  // namespace convlet
