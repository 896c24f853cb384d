// BMP has many header versions, and may be run-length encoded. All are rewritten to the one plain
// form that stb_image reads correctly.
#include <array>
#include <bit>

#include "app/formats/codecs.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

enum class BmpCoding : std::uint8_t { plain, runs_8, runs_4, masks, jpeg, png, masks_with_alpha };

struct Bmp {
  std::int32_t width;
  std::int32_t height;  // negative if the top row comes first
  std::uint32_t depth;
  std::array<std::uint32_t, 4> masks{};  // zeros stand for the usual ones
  std::string palette{};

  std::size_t rows() const { return std::abs(std::int64_t{height}); }
  std::size_t row_bytes() const { return (std::size_t{depth} * width + 31) / 32 * 4; }

  std::string header() const {
    constexpr std::uint32_t file_header = 14;
    const bool masked = masks[0] != 0;
    const std::uint32_t size = masked ? 108 : 40;
    const auto start = static_cast<std::uint32_t>(file_header + size + palette.size());
    const std::array<std::uint32_t, 17> fields{0,
                                               0,
                                               start,
                                               size,
                                               static_cast<std::uint32_t>(width),
                                               static_cast<std::uint32_t>(height),
                                               1 | depth << 16,
                                               masked ? 3U : 0U,
                                               0,
                                               0,
                                               0,
                                               0,
                                               0,
                                               masks[0],
                                               masks[1],
                                               masks[2],
                                               masks[3]};
    std::string bytes = "BM" + std::string(as_text(fields));
    bytes.resize(file_header + size);
    return bytes + palette;
  }
};

/// Decodes RLE4 or RLE8 to rows of 8-bit indices. Skipped pixels get index 0.
std::string unpack_bmp_runs(const EncodedImage& file, std::size_t at, const Bmp& bmp, bool halves) {
  std::string rows(bmp.row_bytes() * bmp.rows(), '\0');
  const std::size_t width = bmp.width;
  std::size_t x = 0;
  std::size_t y = 0;
  const auto next = [&] { return file.little_endian(at++, 1); };
  const auto put = [&](std::uint32_t byte, std::size_t place) {
    if (halves) byte = place % 2 == 0 ? byte >> 4 : byte & 15;
    if (x < width) rows[y * bmp.row_bytes() + x++] = static_cast<char>(byte);
  };
  while (y < bmp.rows() && (y + 1 < bmp.rows() || x < width)) {
    const std::uint32_t count = next();
    const std::uint32_t value = next();
    if (count > 0) {
      for (std::size_t i = 0; i < count; ++i) put(value, i);
    } else if (value == 0) {  // the end of a row
      x = 0, ++y;
    } else if (value == 1) {  // the end of the picture
      break;
    } else if (value == 2) {  // a jump
      x += next();
      y += next();
    } else {  // `value` literal pixels, padded to an even number of bytes
      for (std::size_t i = 0; i < value; ++i)
        put(file.little_endian(at + (halves ? i / 2 : i), 1), i);
      at += round_up<std::size_t>(halves ? (value + 1) / 2 : value, 2);
    }
  }
  return rows;
}

/// stb_image takes at most 8 bits from a mask, so a longer one loses its low bits.
std::uint32_t top_8_bits(std::uint32_t mask) {
  while (std::popcount(mask) > 8) mask &= mask - 1;
  return mask;
}

}  // namespace

StoredImage decode_bmp(const EncodedImage& file) {
  const auto field = [&](std::size_t at, int size = 4) {
    return file.little_endian(14 + at, size);
  };
  const std::uint32_t header = field(0);
  const bool oldest = header == 12;  // of OS/2, with sizes of 2 bytes and colours of 3
  Bmp bmp{static_cast<std::int32_t>(oldest ? field(4, 2) : field(4)),
          static_cast<std::int32_t>(oldest ? field(6, 2) : field(8)), field(oldest ? 10 : 14, 2)};
  const auto coding = static_cast<BmpCoding>(header >= 20 ? field(16, 1) : 0);
  const std::size_t colour_bytes = oldest ? 3 : 4;
  const std::size_t palette_at = 14 + std::size_t{header};
  std::size_t start = file.little_endian(10, 4);
  if (start <= palette_at && bmp.depth <= 8 && bmp.depth > 0) {  // the writer forgot the palette
    const std::size_t used = header >= 36 ? field(32) : 0;
    start = palette_at + (used > 0 ? used * colour_bytes : colour_bytes << bmp.depth);
  }
  if (start < palette_at || start > file.bytes.size()) file.fail_damaged();

  // OS/2 gives these numbers other meanings.
  if (coding > BmpCoding::masks_with_alpha || (header == 64 && coding >= BmpCoding::masks) ||
      bmp.depth == 2 || bmp.depth > 32)
    fail("{} is a rare kind of BMP, which Convlet cannot read; save it as a PNG", file.name);
  if (coding == BmpCoding::jpeg || coding == BmpCoding::png)
    return (coding == BmpCoding::png ? decode_png : decode_jpeg)(
        {file.name, file.bytes.substr(start), file.request});
  file.check_size(bmp.width, std::abs(std::int64_t{bmp.height}), 12);

  if (coding == BmpCoding::masks || coding == BmpCoding::masks_with_alpha)
    for (std::size_t i = 0; i < (header >= 56 || coding != BmpCoding::masks ? 4 : 3); ++i)
      bmp.masks.at(i) = top_8_bits(field(40 + 4 * i));
  if (bmp.depth <= 8) {
    bmp.palette.resize(std::size_t{4} * 256);
    for (std::size_t i = 0; i < std::min<std::size_t>(256, (start - palette_at) / colour_bytes);
         ++i)
      bmp.palette.replace(4 * i, 3, file.slice(palette_at + i * colour_bytes, 3));
  }
  if (coding == BmpCoding::runs_8 || coding == BmpCoding::runs_4) {
    if (bmp.depth > 8) file.fail_damaged();
    bmp.depth = 8;
    return decode_with_stb(
        file, bmp.header() + unpack_bmp_runs(file, start, bmp, coding == BmpCoding::runs_4));
  }
  // Some writers leave out the padding of the last row.
  std::string plain = bmp.header();
  const std::size_t size = plain.size() + bmp.row_bytes() * bmp.rows();
  plain += file.bytes.substr(start);
  if (plain.size() + bmp.row_bytes() - (std::size_t{bmp.depth} * bmp.width + 7) / 8 < size)
    file.fail_damaged();
  plain.resize(size);
  return decode_with_stb(file, plain);
}

}  // namespace convlet
