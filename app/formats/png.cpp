// PNG, through stb_image. It ignores the orientation, so the chunks are also parsed here.
#include <stb_image.h>

#include <charconv>
#include <memory>

#include "app/formats/codecs.h"

namespace convlet {
namespace {

/// Feeds stb_image and records any read past the end, since stb_image silently pads a truncated BMP
/// with zeros.
struct StbInput {
  std::string_view rest;
  bool read_past_end = false;

  static int read(void* self, char* to, int size) {
    constexpr int read_ahead = 128;  // a request of any other size is for bytes that must be there
    auto& input = *static_cast<StbInput*>(self);
    const int count = static_cast<int>(input.rest.copy(to, size));
    if (count < size && (count == 0 || size != read_ahead)) input.read_past_end = true;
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

/// ImageMagick and GIMP may keep EXIF as text: a keyword, lines with a name and a length, and then
/// hexadecimal digits.
int orientation_in_text(std::string_view chunk, bool compressed) {
  constexpr std::size_t keyword_bytes = sizeof "Raw profile type exif";
  if (chunk.size() < keyword_bytes + 2 ||
      (!chunk.starts_with("Raw profile type exif") && !chunk.starts_with("Raw profile type APP1")))
    return 0;
  std::string text(chunk.substr(keyword_bytes + 1));  // after a line break, or a method
  if (compressed) {
    std::string unpacked(1 << 18, '\0');
    const int size = stbi_zlib_decode_buffer(unpacked.data(), static_cast<int>(unpacked.size()),
                                             text.data(), static_cast<int>(text.size()));
    text = unpacked.substr(1, std::max(size - 1, 0));
  }
  text.erase(0, text.find('\n', text.find('\n') + 1));
  std::erase(text, '\n');
  std::string block(text.size() / 2, '\0');
  for (std::size_t i = 0; i < block.size(); ++i)
    std::from_chars(&text[2 * i], &text[2 * i + 2], reinterpret_cast<unsigned char&>(block[i]), 16);
  return exif_orientation(block);
}

}  // namespace

StoredImage decode_with_stb(const EncodedImage& file, std::string_view content) {
  ImageShape shape;
  if (StbInput header{content};
      stbi_info_from_callbacks(&StbInput::callbacks, &header, &shape.width, &shape.height,
                               &shape.channels) == 0)
    file.fail_damaged();
  StbInput header{content};
  const bool deep = stbi_is_16_bit_from_callbacks(&StbInput::callbacks, &header) != 0;
  const DType dtype = deep ? DType::u16 : DType::u8;
  // Always request alpha, since a tRNS chunk may make one colour transparent.
  const int channels = shape.channels <= 2 ? 2 : 4;
  // stb_image holds a compressed and a decompressed copy, and later a decompressed and a converted
  // one. A top-down BMP has a negative height.
  const std::int64_t height = std::abs(std::int64_t{shape.height});
  const double pixel_bytes = channels * static_cast<double>(bytes_of(dtype));
  file.check_size(shape.width, height, pixel_bytes, 2 * static_cast<double>(content.size()));
  file.check_size(shape.width, height, 2.5 * pixel_bytes);

  StbInput input{content};
  const auto load = [&](auto function) -> void* {
    return function(&StbInput::callbacks, &input, &shape.width, &shape.height, &shape.channels,
                    channels);
  };
  const std::unique_ptr<void, void (*)(void*)> loaded(
      deep ? load(stbi_load_16_from_callbacks) : load(stbi_load_from_callbacks), stbi_image_free);
  if (!loaded || input.read_past_end) file.fail_damaged();
  shape.channels = channels;
  const auto* bytes = static_cast<const std::uint8_t*>(loaded.get());
  return {{shape, {bytes, bytes + bytes_of(dtype) * image_type(shape).size()}, dtype}, true};
}

StoredImage decode_png(const EncodedImage& file) {
  constexpr std::size_t frame_bytes = 12;  // a chunk's length, type and checksum
  int orientation = 0;
  std::string_view palette, transparency;
  std::size_t end = 8;  // of the last whole chunk before IEND
  while (end + frame_bytes <= file.bytes.size()) {
    const std::size_t size = file.big_endian(end, 4);
    const std::string_view type = file.slice(end + 4, 4);
    if (type == "IEND" || size > file.bytes.size() - end - frame_bytes) break;
    const std::string_view chunk = file.slice(end + 8, size);
    // stb_image would call a PNG of absurd size corrupt.
    if (type == "IHDR")
      file.check_size(file.big_endian(end + 8, 4), file.big_endian(end + 12, 4), 0);
    if (type == "PLTE") palette = chunk;
    if (type == "tRNS") transparency = type;
    if (type == "eXIf") orientation = exif_orientation(chunk);
    if ((type == "tEXt" || type == "zTXt") && orientation == 0)
      orientation = orientation_in_text(chunk, type == "zTXt");
    end += size + frame_bytes;
  }
  // A file that lacks only its end still has every pixel.
  std::string repaired;
  if (end + frame_bytes > file.bytes.size() || file.slice(end + 4, 4) != "IEND")
    repaired.append(file.bytes.substr(0, end)).append("\0\0\0\0IEND\0\0\0\0", frame_bytes);
  // To get the indices from stb_image, each colour of the palette is replaced by its index.
  std::vector<int> colours;
  constexpr std::size_t colour_type_at = 25;
  if (file.request.as_stored && !palette.empty() && file.slice(colour_type_at, 1) == "\3") {
    if (repaired.empty()) repaired = file.bytes;
    for (std::size_t i = 0; i < palette.size() / 3; ++i) {
      const std::size_t at = palette.data() - file.bytes.data() + 3 * i;
      colours.push_back(static_cast<int>(file.big_endian(at, 3)));
      repaired.replace(at, 3, 3, static_cast<char>(i));
    }
    if (!transparency.empty()) repaired.replace(transparency.data() - file.bytes.data(), 4, "skIP");
  }
  StoredImage image = decode_with_stb(file, repaired.empty() ? file.bytes : repaired);
  image.palette = std::move(colours);
  image.orientation = orientation;
  return image;
}

}  // namespace convlet
