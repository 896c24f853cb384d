#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "app/samples/picture.h"
#include "runtime/system/file.h"

namespace convlet {

/// In a mask of class indices, a pixel that counts for nothing.
constexpr std::uint8_t ignored_pixel = 255;

/// Images of differing sizes. They are in memory while they fit `max_memory`, and else in a scratch
/// file. Several threads may read at once.
class Pictures {
 public:
  Pictures() = default;
  explicit Pictures(std::size_t max_memory) : max_memory_(max_memory) {}

  int count() const { return static_cast<int>(entries_.size()); }
  ImageShape shape_of(int index) const { return entries_.at(index).shape; }
  /// The size of all the pixels.
  std::size_t bytes() const { return bytes_; }
  /// No pictures yet, but under the same limit.
  Pictures empty_like() const { return Pictures(max_memory_); }
  bool on_disk() const { return file_.has_value(); }
  /// The CRC-32 of the sizes and pixels, in their order.
  std::uint32_t checksum() const { return checksum_; }

  void append(const Picture& picture);

  Picture operator[](int index) const;
  /// A rectangle inside a picture. The rest of the picture is not read.
  Picture part(int index, int top, int left, int height, int width) const;

 private:
  struct Entry {
    ImageShape shape;
    DType dtype;
    std::size_t offset;
  };

  std::size_t max_memory_ = SIZE_MAX;
  std::size_t bytes_ = 0;
  std::uint32_t checksum_ = 0;
  std::vector<Entry> entries_;
  std::vector<Pixels> memory_;
  std::optional<File> file_;
};

}  // namespace convlet
