#include "data/readers/image_file.h"

#include <stb_image.h>
#include <webp/decode.h>

#include <algorithm>
#include <memory>

#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t max_file_bytes = std::size_t{256} << 20;
constexpr std::size_t signature_bytes = 32;

/// Empty if the bytes are of no image format.
std::string_view format_of(std::string_view start) {
  const auto has = [&](std::size_t at, std::string_view bytes) {
    return start.size() >= at && start.substr(at).starts_with(bytes);
  };
  if (has(0, "\x89PNG")) return "PNG";
  if (has(0, "\xFF\xD8\xFF")) return "JPEG";
  if (has(0, "RIFF") && has(8, "WEBP")) return "WebP";
  if (has(0, "BM") && has(15, "\0\0\0"sv)) return "BMP";
  if (has(0, "GIF8")) return "GIF";
  if ((has(0, "P5") || has(0, "P6")) && (has(2, "\n") || has(2, " ") || has(2, "\r"))) return "PNM";
  if (has(0, "II*\0"sv) || has(0, "MM\0*"sv)) return "TIFF";
  if (has(4, "ftyphei") || has(4, "ftypmif1")) return "HEIC";
  if (has(4, "ftypavi")) return "AVIF";
  return {};
}

/// Feeds stb_image and notes whether it wanted more than there is: it takes zeros for the missing
/// half of a BMP without a word.
struct StbInput {
  std::string_view rest;
  bool ran_dry = false;

  static int read(void* self, char* to, int size) {
    constexpr int read_ahead = 128;  // a request of any other size is for bytes that must be there
    auto& input = *static_cast<StbInput*>(self);
    const int count = static_cast<int>(input.rest.copy(to, size));
    if (count < size && (count == 0 || size != read_ahead)) input.ran_dry = true;
    input.rest.remove_prefix(count);
    return count;
  }
  static void skip(void* self, int size) {
    std::string_view& rest = static_cast<StbInput*>(self)->rest;
    rest.remove_prefix(std::min<std::size_t>(size, rest.size()));
  }
  static int at_end(void* self) { return static_cast<StbInput*>(self)->rest.empty() ? 1 : 0; }
  static constexpr stbi_io_callbacks callbacks{read, skip, at_end};
};

template <class Value>
Decoded load_with_stb(const std::string& name, std::string_view content,
                      Value* (*load)(const stbi_io_callbacks*, void*, int*, int*, int*, int),
                      int channels) {
  StbInput input{content};
  Decoded decoded;
  ImageShape& shape = decoded.picture.shape;
  const std::unique_ptr<Value, void (*)(void*)> loaded(
      load(&StbInput::callbacks, &input, &shape.width, &shape.height, &shape.channels, channels),
      stbi_image_free);
  if (!loaded || input.ran_dry) fail_damaged_image(name);
  shape.channels = channels;
  const std::span values(loaded.get(), image_type(shape).size());
  if constexpr (sizeof(Value) == 1) {
    decoded.picture.pixels.assign(values.begin(), values.end());
  } else {
    int peak = 0;
    decoded.picture.pixels.resize(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      decoded.picture.pixels[i] = (values[i] + 128) / 257;
      if ((i + 1) % channels != 0) peak = std::max<int>(peak, values[i]);
    }
    decoded.peak_of_16_bits = peak;
  }
  return decoded;
}

Decoded decode_with_stb(const std::string& name, std::string_view content,
                        std::string_view format) {
  // stb_image calls a PNG of absurd size corrupt, so that size is read here.
  if (format == "PNG" && content.size() >= 24 && content.substr(12, 4) == "IHDR") {
    const auto number = [&](std::size_t at) {
      std::int64_t value = 0;
      for (const unsigned char byte : content.substr(at, 4)) value = value << 8 | byte;
      return value;
    };
    check_pixel_count(name, number(16), number(20));
  }
  int width = 0;
  int height = 0;
  int channels = 0;
  if (StbInput header{content};
      stbi_info_from_callbacks(&StbInput::callbacks, &header, &width, &height, &channels) == 0)
    fail_damaged_image(name);
  check_pixel_count(name, width, std::abs(std::int64_t{height}));  // a BMP may begin at its top
  // Always with opacity, which a PNG may also have as one colour that stands for "clear".
  channels = channels <= 2 ? 2 : 4;
  if (StbInput header{content}; stbi_is_16_bit_from_callbacks(&StbInput::callbacks, &header) == 0)
    return load_with_stb(name, content, stbi_load_from_callbacks, channels);
  if (format != "PNG")
    fail("{} is a 16-bit PGM or PPM, which Convlet cannot read; save it as a PNG", name);
  return load_with_stb(name, content, stbi_load_16_from_callbacks, channels);
}

Picture decode_webp(const std::string& name, std::string_view content) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(content.data());
  WebPBitstreamFeatures features{};
  if (WebPGetFeatures(bytes, content.size(), &features) != VP8_STATUS_OK) fail_damaged_image(name);
  if (features.has_animation != 0) fail("{} is an animated WebP; save one frame as a PNG", name);
  check_pixel_count(name, features.width, features.height);
  Picture picture{{4, features.height, features.width}, {}};
  picture.pixels.resize(image_type(picture.shape).size());
  if (WebPDecodeRGBAInto(bytes, content.size(), picture.pixels.data(), picture.pixels.size(),
                         4 * features.width) == nullptr)
    fail_damaged_image(name);
  return picture;
}

}  // namespace

void check_pixel_count(const std::string& name, std::int64_t width, std::int64_t height) {
  if (width < 1 || height < 1) fail_damaged_image(name);
  if (width > max_decoded_pixels / height)
    fail("{} is {} by {} pixels, past the limit of {} megapixels; make it smaller", name, width,
         height, max_decoded_pixels / 1'000'000);
}

void fail_damaged_image(const std::string& name) {
  fail("{} is cut short or damaged; copy or save it again", name);
}

Decoded decode_image(const std::string& path, std::optional<ImageShape> destined) {
  const std::string content = read_file(path, max_file_bytes);
  if (const auto cause = failed_download(content); !cause.empty()) fail("{}: {}", path, cause);
  const std::string_view format = format_of(content);
  if (format.empty())
    fail("{} is damaged, or is not a PNG, JPEG, WebP, BMP or GIF image; save it as a PNG", path);
  if (is_one_of(format, {"TIFF", "HEIC", "AVIF"}))
    fail("{} is in the {} format, which Convlet cannot read; save it as a PNG or JPEG", path,
         format);

  Decoded decoded = format == "JPEG"   ? Decoded{decode_jpeg(path, content, destined)}
                    : format == "WebP" ? Decoded{decode_webp(path, content)}
                                       : decode_with_stb(path, content, format);
  lay_over_white(decoded.picture);
  return decoded;
}

bool has_image_name(const std::filesystem::path& path) {
  return is_one_of(lower_case(path.extension().string()),
                   {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".pgm", ".ppm", ".pnm",
                    ".tif", ".tiff", ".webp", ".heic", ".avif"});
}

bool is_image_file(const std::filesystem::path& path) try {
  return has_image_name(path) || !format_of(File::open(path).text(0, signature_bytes)).empty();
} catch (const Error&) {
  return false;
}

}  // namespace convlet
