#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "convlet/tensor.h"
#include "runtime/graph/tensor_type.h"

namespace convlet {

/// The most pixels, times channels, in one image.
constexpr std::int64_t max_image_values = 1 << 28;

inline TensorType image_type(ImageShape shape) {
  return {1, shape.height, shape.width, shape.channels};
}

/// Images of one shape as bytes, with a pixel's channels side by side: a quarter the size of
/// floats.
struct Images {
  ImageShape shape;
  std::vector<std::uint8_t> pixels{};

  std::size_t image_size() const { return image_type(shape).size(); }
  int count() const { return pixels.empty() ? 0 : static_cast<int>(pixels.size() / image_size()); }
  std::span<const std::uint8_t> operator[](std::size_t index) const {
    return std::span(pixels).subspan(index * image_size(), image_size());
  }
};

}  // namespace convlet
