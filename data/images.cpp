#include "data/images.h"

#include <zlib.h>

#include "runtime/system/cache.h"
#include "runtime/system/fail.h"
#include "runtime/system/units.h"

namespace convlet {

Images::Images(ImageShape shape, DType dtype, std::span<const std::uint8_t> pixels,
               std::shared_ptr<const void> keep_alive)
    : shape_(shape),
      dtype_(dtype),
      count_(static_cast<int>(pixels.size() / image_bytes())),
      checksum_(crc32_z(0, pixels.data(), pixels.size())),
      borrowed_(pixels),
      keep_alive_(std::move(keep_alive)) {}

void Images::reserve(std::size_t more) {
  if (count_ + more > max_images)
    fail("there are {} images, past the limit of {}; use a part of them", count_ + more,
         max_images);
  const std::size_t bytes = (count_ + more) * image_bytes();
  if (!file_ && bytes <= max_memory_) {
    if (bytes > memory_.capacity())
      memory_.reserve(std::clamp(2 * memory_.size(), bytes, max_memory_));
    return;
  }
  if (file_) return;
  // Not in /tmp, which is often a file system in RAM.
  const std::filesystem::path folder = cache_folder();
  if (std::error_code ignored; bytes > std::filesystem::space(folder, ignored).available)
    fail(ErrorKind::memory,
         "{} images of {} take {}, which fits neither memory nor the disk of {}; use a smaller "
         "{}, or set XDG_CACHE_HOME to a folder on a larger disk",
         count_ + more, shape_.to_string(), format_bytes(bytes), folder.string(), option("shape"));
  file_ = File::scratch(folder);
  file_->append(as_text(memory_));
  memory_ = Pixels();
}

void Images::append(std::span<const std::uint8_t> pixels) {
  if (pixels.empty()) return;
  const std::size_t more = pixels.size() / image_bytes();
  reserve(more);
  if (file_)
    file_->append(as_text(pixels));
  else
    memory_.insert(memory_.end(), pixels.begin(), pixels.end());
  count_ += static_cast<int>(more);
  checksum_ = crc32_z(checksum_, pixels.data(), pixels.size());
}

void Images::read(std::size_t first, std::span<std::uint8_t> to) const {
  if (file_) return file_->read(first * image_bytes(), std::as_writable_bytes(to));
  const std::span<const std::uint8_t> all = keep_alive_ ? borrowed_ : memory_;
  std::ranges::copy(all.subspan(first * image_bytes(), to.size()), to.begin());
}

Pixels Images::operator[](std::size_t index) const {
  Pixels pixels(image_bytes());
  read(index, pixels);
  return pixels;
}

}  // namespace convlet
