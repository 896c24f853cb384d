#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "data/images.h"

namespace convlet {

/// Fails if the view has no pixels for its images, is past a limit, or holds a value that is not
/// finite.
void check_view(const ImageView& view);

/// The bytes of some of the view's images, channels last: the caller's own if they lie that way,
/// and else a copy in `scratch`.
std::span<const std::uint8_t> pixels_of(const ImageView& view, std::size_t first, std::size_t count,
                                        Pixels& scratch);

}  // namespace convlet
