#include "data/image_file.h"

#include <stb_image.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>

#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr std::size_t max_file_bytes = std::size_t{256} << 20;

/// Feeds stb_image and notes whether it wanted more than there is: it takes zeros for the missing
/// half of a BMP or JPEG without a word.
struct Source {
  std::string_view rest;
  bool ran_dry = false;

  static int read(void* self, char* to, int size) {
    auto& source = *static_cast<Source*>(self);
    if (source.rest.empty()) source.ran_dry = true;
    const std::size_t count = source.rest.copy(to, size);
    source.rest.remove_prefix(count);
    return static_cast<int>(count);
  }
  static void skip(void* self, int size) {
    std::string_view& rest = static_cast<Source*>(self)->rest;
    rest.remove_prefix(std::min<std::size_t>(size, rest.size()));
  }
  static int at_end(void* self) { return static_cast<Source*>(self)->rest.empty() ? 1 : 0; }
  static constexpr stbi_io_callbacks callbacks{read, skip, at_end};
};

void append_pixel(const stbi_uc* rgba, Images& images) {
  std::array<int, 3> rgb{};
  for (std::size_t c = 0; c < 3; ++c)
    rgb[c] = (rgba[c] * rgba[3] + 255 * (255 - rgba[3]) + 127) / 255;
  if (images.shape.channels == 3)
    images.pixels.insert(images.pixels.end(), rgb.begin(), rgb.end());
  else  // the luma of ITU-R BT.601, as in Pillow and torchvision
    images.pixels.push_back((299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000);
}

}  // namespace

void append_image_file(const std::filesystem::path& path, Images& images) {
  const std::string name = path.string();
  const std::string content = read_file(path, max_file_bytes);
  if (const auto cause = failed_download(content); !cause.empty()) fail("{}: {}", name, cause);

  int width = 0;
  int height = 0;
  int channels = 0;
  if (Source header{content};
      stbi_info_from_callbacks(&Source::callbacks, &header, &width, &height, &channels) == 0)
    fail("{} is damaged, or is not a PNG, JPEG, BMP or GIF image; save it as a PNG", name);
  const ImageShape shape = images.shape;
  height = std::abs(std::max(height, -1 << 30));  // a BMP that is stored top row first
  if (width != shape.width || height != shape.height)
    fail("{} is {} wide and {} high, but the model takes images {} wide and {} high; resize it",
         name, width, height, shape.width, shape.height);
  if (shape.channels != 1 && shape.channels != 3)
    fail("{}: an image file has 1 or 3 channels, but the model takes {}", name, shape.channels);

  Source source{content};
  const std::unique_ptr<stbi_uc, void (*)(void*)> rgba(
      stbi_load_from_callbacks(&Source::callbacks, &source, &width, &height, &channels, 4),
      stbi_image_free);
  if (!rgba || source.ran_dry || width != shape.width || height != shape.height)
    fail("{} is cut short or damaged; copy or save it again", name);
  for (std::ptrdiff_t i = 0; i < std::ptrdiff_t{width} * height; ++i)
    append_pixel(rgba.get() + 4 * i, images);
}

bool has_image_name(const std::filesystem::path& path) {
  // Formats that cannot be read are listed too, so that they are refused and not passed over.
  constexpr std::array suffixes{".png", ".jpg", ".jpeg", ".bmp",  ".gif",  ".pgm", ".ppm",
                                ".pnm", ".tif", ".tiff", ".webp", ".heic", ".avif"};
  return std::ranges::count(suffixes, lower_case(path.extension().string())) > 0;
}

}  // namespace convlet
