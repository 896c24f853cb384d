#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "app/samples/picture.h"

namespace convlet {

/// The most pixels that an image is decoded to. A JPEG may have more if it is to be made smaller.
constexpr std::int64_t max_decoded_pixels = 1 << 26;

struct DecodeRequest {
  /// What the picture will be converted to. Channels may be 0, if they are not yet known. A
  /// height of 0 keeps the size.
  std::optional<ImageShape> destined{};
  std::optional<DType> dtype{};
  /// The memory budget in bytes. Exceeding it throws ErrorKind::memory.
  std::size_t room = SIZE_MAX;
  /// With Resample::draft a JPEG may be decoded at 1/2, 1/4 or 1/8 of its size. With any other
  /// filter it is decoded in full, and may be resized to `destined` on the way.
  Resample resample = Resample::draft;
  Resize resize = Resize::stretch;
  /// For a mask: keeps palette indices of PNG and TIFF, 16-bit values, alpha, and TIFF's
  /// white-is-zero as they are.
  bool as_stored = false;
};

struct Decoded {
  Picture picture;                       // upright, and without an alpha channel
  std::optional<int> peak_of_16_bits{};  // the largest value, if the file is 16-bit
  bool holds_numbers = false;            // floats, for which the file defines no white level
  bool has_more_pages = false;
  bool was_resized = false;
  int orientation = 0;  // the EXIF orientation that was undone
  // Only with DecodeRequest::as_stored:
  bool has_alpha = false;
  std::vector<int> palette{};  // as 0xRRGGBB, if the picture holds indices into it
};

/// Decodes any format in docs/reference/images.md. The content decides, and not the extension.
Decoded decode_image(const std::string& path, const DecodeRequest& request = {});

bool has_image_name(const std::filesystem::path& path);
/// By its name, or else by its first bytes.
bool is_image_file(const std::filesystem::path& path);

}  // namespace convlet
