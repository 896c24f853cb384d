#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "data/picture.h"

namespace convlet {

/// The most pixels that an image is decoded to. A JPEG may have more if it is to be made smaller.
constexpr std::int64_t max_decoded_pixels = 1 << 26;

struct Decoded {
  Picture picture;                       // upright, with 1 or 3 channels
  std::optional<int> peak_of_16_bits{};  // the largest value, if the file has such
};

/// A PNG, JPEG, WebP, BMP, GIF, PGM or PPM, whatever its name says. If it is `destined` to be made
/// smaller, a JPEG is decoded at a part of its size, which is quicker.
Decoded decode_image(const std::string& path, std::optional<ImageShape> destined = {});

Picture decode_jpeg(const std::string& name, std::string_view content,
                    std::optional<ImageShape> destined);
void check_pixel_count(const std::string& name, std::int64_t width, std::int64_t height);
[[noreturn]] void fail_damaged_image(const std::string& name);

/// Formats that cannot be read count too, so that they are refused and not passed over.
bool has_image_name(const std::filesystem::path& path);
/// By its name, or else by its first bytes.
bool is_image_file(const std::filesystem::path& path);

}  // namespace convlet
