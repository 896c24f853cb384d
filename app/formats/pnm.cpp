// The Netpbm formats: PBM, PGM and PPM (text or binary), PAM and PFM. stb_image reads only two of
// them, and ignores their maxval.
#include <bit>

#include "app/formats/codecs.h"
#include "app/samples/pixel_range.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

struct PnmReader {
  static constexpr std::string_view blanks = " \t\r\n\v\f";
  const EncodedImage& file;
  std::size_t at = 2;

  /// Passes over blanks and comments.
  std::string_view word(std::size_t longest = 64) {
    const std::string_view bytes = file.bytes;
    at = bytes.find_first_not_of(blanks, at);
    while (file.slice(at, 1) == "#")
      at = bytes.find_first_not_of(blanks, bytes.find_first_of("\r\n", at));
    std::string_view found = bytes.substr(at, longest);
    found = found.substr(0, std::min(found.find_first_of(blanks), found.find('#')));
    at += found.size();
    return found;
  }
  template <class Number = int>
  Number number(std::size_t longest = 64) {
    const std::optional<Number> found = parse_number<Number>(word(longest));
    if (!found) file.fail_damaged();
    return *found;
  }
};

struct PnmHeader {
  ImageShape shape;
  int white = 1;
  bool has_alpha = false;
};

PnmHeader pam_header(PnmReader& reader) {
  PnmHeader header;
  for (std::string_view key; (key = reader.word()) != "ENDHDR";) {
    if (key == "WIDTH") header.shape.width = reader.number();
    if (key == "HEIGHT") header.shape.height = reader.number();
    if (key == "DEPTH") header.shape.channels = reader.number();
    if (key == "MAXVAL") header.white = reader.number();
    if (key.ends_with("_ALPHA")) header.has_alpha = true;
  }
  return header;
}

/// Floats, with the bottom row first. The sign of a scale gives their byte order.
StoredImage pfm_pixels(PnmReader& reader, ImageShape shape) {
  const bool little = reader.number<double>() < 0;
  const EncodedImage& file = reader.file;
  file.check_size(shape.width, shape.height, 8 * shape.channels);
  const std::size_t start = reader.at + 1;
  file.slice(start, sizeof(float) * image_type(shape).size());
  const auto number = [&](std::size_t i) {
    const std::size_t at = start + 4 * i;
    return std::bit_cast<float>(little ? file.little_endian(at, 4) : file.big_endian(at, 4));
  };
  return {.picture = PixelScale{DType::f32}.picture(shape, number), .orientation = 4};
}

}  // namespace

StoredImage decode_pnm(const EncodedImage& file) {
  const char kind = file.bytes[1];
  const bool bits = kind == '1' || kind == '4';  // in which 1 is black
  PnmReader reader{file};
  PnmHeader header;
  ImageShape& shape = header.shape;
  if (kind == '7') {
    header = pam_header(reader);
  } else {
    shape.channels = kind == '3' || kind == '6' || kind == 'F' ? 3 : 1;
    shape.width = reader.number();
    shape.height = reader.number();
    if (kind == 'f' || kind == 'F') return pfm_pixels(reader, shape);
    if (!bits) header.white = reader.number();
  }
  const int width = header.white > 255 ? 2 : 1;
  file.check_size(shape.width, shape.height, 2.0 * width * shape.channels);
  const double values = 1.0 * shape.width * shape.height * shape.channels;
  if (header.white < 1 || header.white > 65535 || shape.channels < (header.has_alpha ? 2 : 1) ||
      values > max_image_values || values > 8 * static_cast<double>(file.bytes.size()))
    file.fail_damaged();

  const std::size_t row_bytes =
      kind == '4' ? divide_up(shape.width, 8)
                  : static_cast<std::size_t>(shape.width) * shape.channels * width;
  // One blank ends the header, but on Windows it may have become two.
  std::size_t start = reader.at + 1;
  if (file.bytes.substr(reader.at).starts_with("\r\n") &&
      file.bytes.size() == start + 1 + row_bytes * shape.height)
    ++start;
  if (kind >= '5' && header.white == 255) {
    const std::string_view bytes = file.slice(start, row_bytes * shape.height);
    return {{shape, {bytes.begin(), bytes.end()}}, header.has_alpha};
  }
  const auto number = [&](std::size_t i) -> double {
    if (kind == '1') return 1 - reader.number(1);
    if (kind == '2' || kind == '3') return reader.number();
    if (kind != '4') return file.big_endian(start + i * width, width);
    const std::size_t x = i % shape.width;
    return ~file.big_endian(start + i / shape.width * row_bytes + x / 8, 1) >> (7 - x % 8) & 1;
  };
  const PixelScale scale{width == 2 ? DType::u16 : DType::u8, 0, 1.0 * header.white};
  return {scale.picture(shape, number), header.has_alpha};
}

}  // namespace convlet
