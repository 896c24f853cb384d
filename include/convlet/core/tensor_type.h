#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace convlet {

/// `real` is float on every device but the reference, where it is double. The others
/// are the same everywhere: pixels are u8, u16 or f32, and labels i32.
enum class DType : std::uint8_t { real, u8, u16, f32, i32 };

constexpr std::size_t bytes_of(DType dtype) {
  return dtype == DType::u8 ? 1 : dtype == DType::u16 ? 2 : 4;
}

/// The value of a white pixel.
constexpr float white_of(DType dtype) {
  return dtype == DType::u8 ? 255 : dtype == DType::u16 ? 65535 : 1;
}

/// How many of the four sizes mean something. Memory order is always n, h, w, c.
enum class Layout : std::uint8_t {
  vector,         // (c)
  matrix,         // (n, c)
  channels_last,  // what PyTorch calls (n, c, h, w), with a pixel's channels side by side
};

/// Kernels index with int.
constexpr std::int64_t max_tensor_elements = std::numeric_limits<int>::max() / 2;

struct TensorType {
  int n = 1;
  int h = 1;
  int w = 1;
  int c = 1;
  Layout layout = Layout::channels_last;
  DType dtype = DType::real;

  static TensorType vector(int size, DType dtype = DType::real) {
    return {1, 1, 1, size, Layout::vector, dtype};
  }
  static TensorType matrix(int rows, int columns) { return {rows, 1, 1, columns, Layout::matrix}; }

  /// Seen as a matrix with one column per channel, a tensor has this many rows.
  int rows() const { return n * h * w; }
  int sample_size() const { return h * w * c; }
  int size() const { return n * h * w * c; }
  int index(int sample, int y, int x, int channel) const {
    return ((sample * h + y) * w + x) * c + channel;
  }
  /// The one size check that cannot overflow. The others are valid only when this is false.
  bool too_large() const { return 1.0 * n * h * w * c > max_tensor_elements; }

  /// The sizes in PyTorch's order, as files and messages give them.
  std::vector<std::int64_t> dimensions() const;

  bool operator==(const TensorType&) const = default;
};

/// "128x32x26x26"
std::string to_string(const std::vector<std::int64_t>& dimensions);

/// One sample's sizes: "32x26x26"
std::string sample_shape(const TensorType& type);

/// Reorder a tensor of this type from PyTorch's order to the runtime's, and back.
void to_channels_last(const TensorType& type, const float* from, float* to);
void to_channels_first(const TensorType& type, const float* from, float* to);

constexpr int divide_up(int a, int b) { return (a + b - 1) / b; }
template <class T>
constexpr T round_up(T value, T multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

}  // namespace convlet
