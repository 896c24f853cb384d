#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "convlet/core/tensor_type.h"
#include "convlet/tensor.h"
#include "runtime/system/file.h"

namespace convlet {

/// The most pixels, times channels, in one image.
constexpr std::int64_t max_image_values = 1 << 28;
constexpr std::int64_t max_images = 50'000'000;

constexpr DType dtype_of(PixelType type) {
  return type == PixelType::uint8 ? DType::u8 : type == PixelType::uint16 ? DType::u16 : DType::f32;
}

constexpr PixelType pixel_type_of(DType dtype) {
  return dtype == DType::u8    ? PixelType::uint8
         : dtype == DType::u16 ? PixelType::uint16
                               : PixelType::float32;
}

inline TensorType image_type(ImageShape shape) {
  return {1, shape.height, shape.width, shape.channels};
}

/// The bytes of pixels of any type, with a pixel's channels side by side.
using Pixels = std::vector<std::uint8_t>;

/// Images of one shape. They are in memory while they fit `max_memory`, and else in a scratch file,
/// so that each is decoded only once however large the set is.
class Images {
 public:
  Images() = default;
  explicit Images(ImageShape shape, std::size_t max_memory = SIZE_MAX, DType dtype = DType::u8)
      : shape_(shape), dtype_(dtype), max_memory_(max_memory) {}
  /// Borrows whole images, which `keep_alive` keeps in place. None can be added.
  Images(ImageShape shape, DType dtype, std::span<const std::uint8_t> pixels,
         std::shared_ptr<const void> keep_alive);

  ImageShape shape() const { return shape_; }
  DType dtype() const { return dtype_; }
  std::size_t image_bytes() const { return bytes_of(dtype_) * image_type(shape_).size(); }
  int count() const { return count_; }
  /// No images yet, but of the same kind and under the same limit.
  Images empty_like() const { return Images(shape_, max_memory_, dtype_); }
  bool on_disk() const { return file_.has_value(); }
  /// The CRC-32 of the pixels, in their order.
  std::uint32_t checksum() const { return checksum_; }

  /// Chooses memory or disk for `more` further images. Fails if neither has room for them.
  void reserve(std::size_t more);
  /// Any number of whole images.
  void append(std::span<const std::uint8_t> pixels);

  /// Fills `to` with images from `first` on.
  void read(std::size_t first, std::span<std::uint8_t> to) const;
  Pixels operator[](std::size_t index) const;
  /// Calls visit(offset in bytes, pixels) for all the images, about a megabyte at a time.
  void in_blocks(const auto& visit) const {
    const int step = static_cast<int>((1 << 20) / image_bytes()) + 1;
    Pixels block;
    for (int first = 0; first < count_; first += step) {
      block.resize(std::min(step, count_ - first) * image_bytes());
      read(first, block);
      visit(first * image_bytes(), std::span<const std::uint8_t>(block));
    }
  }

 private:
  ImageShape shape_;
  DType dtype_ = DType::u8;
  std::size_t max_memory_ = SIZE_MAX;
  int count_ = 0;
  std::uint32_t checksum_ = 0;
  Pixels memory_;
  std::span<const std::uint8_t> borrowed_;
  std::shared_ptr<const void> keep_alive_;
  std::optional<File> file_;
};

}  // namespace convlet
