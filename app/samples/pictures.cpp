#include "app/samples/pictures.h"

#include <zlib.h>

#include <stdexcept>
#include <utility>

#include "runtime/system/cache.h"

namespace convlet {

void Pictures::append(const Picture& picture) {
  const Pixels& pixels = picture.pixels;
  if (!file_ && bytes_ + pixels.size() > max_memory_) {
    file_ = File::scratch(cache_folder());
    for (const Pixels& earlier : std::exchange(memory_, {})) file_->append(as_text(earlier));
  }
  if (file_)
    file_->append(as_text(pixels));
  else
    memory_.push_back(pixels);
  entries_.push_back({picture.shape, picture.dtype, bytes_});
  bytes_ += pixels.size();
  const std::array sizes{picture.shape.height, picture.shape.width};
  checksum_ = crc32_z(checksum_, reinterpret_cast<const std::uint8_t*>(sizes.data()), sizeof sizes);
  checksum_ = crc32_z(checksum_, pixels.data(), pixels.size());
}

Picture Pictures::operator[](int index) const {
  return part(index, 0, 0, shape_of(index).height, shape_of(index).width);
}

Picture Pictures::part(int index, int top, int left, int height, int width) const {
  const auto& [shape, dtype, offset] = entries_.at(index);
  if (std::min({top, left, height, width}) < 0 || height > shape.height - top ||
      width > shape.width - left)
    throw std::out_of_range("the part lies outside the picture");
  Picture result = Picture::black({shape.channels, height, width}, dtype);
  const std::size_t pixel = bytes_of(dtype) * shape.channels;
  // Whole rows lie next to each other, and are read at once.
  const int rows = width == shape.width ? height : 1;
  for (int y = 0; y < height; y += rows) {
    const std::span to = std::span(result.pixels).subspan(pixel * width * y, pixel * width * rows);
    const std::size_t from = pixel * shape.width * (top + y) + pixel * left;
    if (file_)
      file_->read(offset + from, std::as_writable_bytes(to));
    else
      std::copy_n(memory_[index].data() + from, to.size(), to.data());
  }
  return result;
}

}  // namespace convlet
