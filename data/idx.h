// IDX, the format of MNIST: two zero bytes, a type, the number of dimensions, their big-endian
// sizes, then the values.
#pragma once

#include <cstdint>
#include <vector>

#include "data/byte_stream.h"
#include "data/images.h"

namespace convlet {

/// Bytes of shape (count, height, width), or with 1 or 3 channels before or after the pixels.
Images read_idx_images(const ByteStream& stream);

/// Whole numbers of shape (count).
std::vector<std::int32_t> read_idx_labels(const ByteStream& stream);

}  // namespace convlet
