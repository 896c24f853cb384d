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

  /// Fails unless such a picture is within the limits, and fits the room at so many bytes for each
  /// pixel, with `more` beside them.
  void check_size(std::int64_t width, std::int64_t height, double bytes_per_pixel,
                  double more = 0) const;
  [[noreturn]] void fail_damaged() const;

  // These fail past the end of the file.
  std::string_view slice(std::size_t at, std::size_t size) const;
  std::uint32_t little_endian(std::size_t at, int size) const;
  std::uint32_t big_endian(std::size_t at, int size) const;
};

/// A picture as its file holds it.
struct StoredImage {
  Picture picture;
  bool has_opacity = false;  // as its last channel
  int orientation = 1;       // as in EXIF
  bool has_more_pages = false;
  bool was_resized = false;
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

/// A PNG or a plain BMP, which may have been mended since it was read from `file`.
StoredImage decode_with_stb(const EncodedImage& file, std::string_view content);

/// 0 if it names none. The block may begin with "Exif" or without.
int exif_orientation(std::string_view block);

/// Some programs call a fourth band opacity, whatever it holds. Real opacity is full somewhere.
bool has_opaque_pixel(const Picture& picture);

}  // namespace convlet
