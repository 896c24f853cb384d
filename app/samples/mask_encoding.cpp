#include "app/samples/mask_encoding.h"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "app/samples/pictures.h"
#include "runtime/engine/sharing.h"

namespace convlet {
namespace {

void append_big_endian(std::string& to, std::uint32_t number, int bytes) {
  while (bytes-- > 0) to.push_back(static_cast<char>(number >> 8 * bytes));
}

void append_chunk(std::string& png, std::string_view type, std::string_view content) {
  append_big_endian(png, content.size(), 4);
  const std::size_t start = png.size();
  png.append(type).append(content);
  append_big_endian(png,
                    crc32_z(0, reinterpret_cast<const Bytef*>(&png[start]), png.size() - start), 4);
}

/// Compresses row by row. Each class index is replaced by its value, of `bytes` bytes.
void append_pixels(std::string& png, const Picture& classes, const std::array<int, 256>& values,
                   int bytes) {
  z_stream stream{};
  if (deflateInit(&stream, Z_DEFAULT_COMPRESSION) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, deflateEnd);
  const std::size_t width = classes.shape.width;
  std::string row, packed(1 << 16, '\0');
  for (int y = 0; y < classes.shape.height; ++y) {
    row.assign(1, '\0');  // no filter
    for (const std::uint8_t index : std::span(classes.pixels).subspan(y * width, width))
      append_big_endian(row, values[index], bytes);
    stream.next_in = reinterpret_cast<Bytef*>(row.data());
    stream.avail_in = row.size();
    for (stream.avail_out = 0; stream.avail_out == 0;) {
      stream.next_out = reinterpret_cast<Bytef*>(packed.data());
      stream.avail_out = packed.size();
      deflate(&stream, y + 1 == classes.shape.height ? Z_FINISH : Z_NO_FLUSH);
      if (const std::size_t size = packed.size() - stream.avail_out; size > 0)
        append_chunk(png, "IDAT", {packed.data(), size});
    }
  }
}

/// The last two chunks of a file. The first has a checksum of all that comes before them, and of
/// the name of the image.
std::string ending_of(std::string_view png, std::string_view image) {
  std::string ending;
  append_chunk(
      ending, "tEXt",
      fmt::format("Software{}Convlet {:08x}", '\0', checksum_of(png) ^ checksum_of(image)));
  append_chunk(ending, "IEND", "");
  return ending;
}

}  // namespace

bool is_saved_mask(std::string_view png) {
  const std::string ending = ending_of({}, {});
  const std::string start = ending.substr(0, ending.find(' '));  // up to the checksum
  return png.size() > ending.size() && png.substr(png.size() - ending.size()).starts_with(start);
}

bool is_unedited_mask(std::string_view png, std::string_view image) {
  const std::size_t ending = ending_of({}, {}).size();
  return png.size() > ending && png.ends_with(ending_of(png.substr(0, png.size() - ending), image));
}

// stb_image_write has neither palettes nor 16 bits, and holds several copies of the image.
std::string encode_mask(const Picture& classes, const std::optional<MaskSpec>& spec,
                        std::string_view image) {
  const MaskSpec how = spec.value_or(MaskSpec{});
  std::array<int, 256> values{};
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = i < how.values.size() ? how.values[i] : static_cast<int>(i);
  // A PNG cannot hold other numbers, so masks from such arrays are written as class indices.
  const auto [least, most] = std::ranges::minmax(values);
  if (how.kind == MaskKind::numbers && (least < 0 || most > 0xFFFF))
    return encode_mask(classes, std::nullopt, image);
  const int bytes = how.kind == MaskKind::colours ? 3 : most > 255 ? 2 : 1;

  std::string png = "\x89PNG\r\n\x1A\n", header, palette;
  append_big_endian(header, classes.shape.width, 4);
  append_big_endian(header, classes.shape.height, 4);
  append_big_endian(header, bytes == 2 ? 16 : 8, 1);
  append_big_endian(header, how.kind == MaskKind::palette ? 3 : bytes == 3 ? 2 : 0, 1);
  append_chunk(png, "IHDR", header.append(3, '\0'));
  for (const int colour : how.palette) append_big_endian(palette, colour, 3);
  palette.resize(std::size_t{3} * 256);
  if (how.kind == MaskKind::palette) append_chunk(png, "PLTE", palette);
  append_pixels(png, classes, values, bytes);
  return png += ending_of(png, image);
}

std::array<std::uint8_t, 3> class_colour(int index, const std::optional<MaskSpec>& spec) {
  constexpr std::array fixed{0x000000, 0xE69F00, 0x56B4E9, 0x009E73, 0xF0E442, 0x0072B2, 0xD55E00,
                             0xCC79A7, 0xFFFFFF, 0x7F3C8D, 0x80BA5A, 0x8B0000, 0x00E5CC};
  int colour = index == ignored_pixel      ? 0x808080
               : index < std::ssize(fixed) ? fixed.at(index)
                                           : (index * 0x3779B1) & 0xFFFFFF;
  if (spec && index < std::ssize(spec->values)) {
    const int value = spec->values[index];
    if (spec->kind == MaskKind::colours) colour = value;
    // Nearly black colours of a palette were not made to be looked at.
    const auto is_bright = [](int one) { return (one & 0xC0C0C0) != 0; };
    if (spec->kind == MaskKind::palette && value < std::ssize(spec->palette) &&
        (value == 0 || is_bright(spec->palette[value])))
      colour = spec->palette[value];
  }
  return {static_cast<std::uint8_t>(colour >> 16), static_cast<std::uint8_t>(colour >> 8),
          static_cast<std::uint8_t>(colour)};
}

Picture coloured_mask(Picture classes, int height, int width, const std::optional<MaskSpec>& spec) {
  convert(classes, {1, height, width}, Resize::stretch, Resample::nearest);
  Picture colours{{3, height, width}, {}};
  for (const std::uint8_t index : classes.pixels)
    std::ranges::copy(class_colour(index, spec), std::back_inserter(colours.pixels));
  return colours;
}

}  // namespace convlet
