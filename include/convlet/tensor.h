#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace convlet {

/// Of one image.
struct ImageShape {
  int channels = 0;
  int height = 0;
  int width = 0;

  /// From "3x32x32".
  static ImageShape parse(std::string_view text);
  std::string to_string() const;

  bool operator==(const ImageShape&) const = default;
};

/// Integer pixels run from 0 for black to their maximum for white, and floats from 0 to 1.
enum class PixelType { uint8, uint16, float32 };

/// Images in the caller's memory, one after another with no gaps. A flat row of N numbers is an
/// image of Nx1x1.
struct ImageView {
  const void* pixels = nullptr;
  PixelType type = PixelType::uint8;
  std::size_t count = 0;
  ImageShape shape{};
  /// If true, the order is (count, channels, height, width), and otherwise (count, height, width,
  /// channels).
  bool channels_first = false;
};

/// Floats in the host's memory, with the last dimension varying fastest.
/// Images are (count, channels, height, width), with pixels from 0 to 1.
class Tensor {
 public:
  Tensor() = default;
  /// Throws unless there is one value for each element of the shape.
  Tensor(std::vector<std::int64_t> shape, std::vector<float> values);

  const std::vector<std::int64_t>& shape() const { return shape_; }
  std::span<float> values() { return values_; }
  std::span<const float> values() const { return values_; }

  /// As float32, for numpy.load.
  void save_npy(const std::filesystem::path& path) const;
  /// The bytes before the values in such a file, for writing one that does not fit in memory.
  static std::string npy_header(const std::vector<std::int64_t>& shape,
                                std::string_view type = "<f4");

 private:
  std::vector<std::int64_t> shape_{0};
  std::vector<float> values_;
};

}  // namespace convlet
