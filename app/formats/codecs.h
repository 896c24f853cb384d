// One decoder for each image format, and what they share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "app/formats/image_file.h"

namespace convlet {

struct EncodedImage {
  const std::string& name;
  std::string_view bytes;
  const DecodeRequest& request;

  /// Fails if the image is too large, or if width × height × bytes_per_pixel + more exceeds the
  /// memory budget.
  void check_size(std::int64_t width, std::int64_t height, double bytes_per_pixel,
                  double more = 0) const;
  [[noreturn]] void fail_damaged() const;

  // These fail past the end of the file.
  std::string_view slice(std::size_t at, std::size_t size) const;
  std::uint32_t little_endian(std::size_t at, int size) const;
  std::uint32_t big_endian(std::size_t at, int size) const;
};

/// An image before its orientation and alpha channel are applied.
struct StoredImage {
  Picture picture;
  bool has_alpha = false;  // as its last channel
  int orientation = 1;     // as in EXIF
  bool has_more_pages = false;
  bool was_resized = false;
  std::vector<int> palette{};  // see Decoded
};

StoredImage decode_bmp(const EncodedImage& file);
StoredImage decode_gif(const EncodedImage& file);
/// HEIC and AVIF.
StoredImage decode_heif(const EncodedImage& file);
StoredImage decode_jpeg(const EncodedImage& file);
StoredImage decode_png(const EncodedImage& file);
StoredImage decode_pnm(const EncodedImage& file);
StoredImage decode_tiff(const EncodedImage& file);
StoredImage decode_webp(const EncodedImage& file);

/// Decodes a PNG or a plain BMP. `content` is the file's bytes, or a repaired copy.
StoredImage decode_with_stb(const EncodedImage& file, std::string_view content);

/// 0 if there is no orientation tag. The "Exif" prefix is optional.
int exif_orientation(std::string_view block);

/// Some programs mark any fourth band as alpha. A real alpha channel is fully opaque somewhere.
bool has_opaque_pixel(const Picture& picture);

}  // namespace convlet
