#pragma once

#include <filesystem>

#include "data/images.h"

namespace convlet {

/// Decodes a PNG, JPEG, BMP or GIF file and appends it to `images`, whose height and width it
/// must have. Colour becomes grey or grey colour, as needed, and transparency goes over white.
void append_image_file(const std::filesystem::path& path, Images& images);

/// By its name alone: for picking the images out of a folder.
bool has_image_name(const std::filesystem::path& path);

}  // namespace convlet
