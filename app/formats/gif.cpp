// The first frame of a GIF. stb_image refuses streams that go on with a full code table or lack a
// first clear code, and swaps the red and blue of the background.
#include <array>

#include "app/formats/codecs.h"

namespace convlet {
namespace {

/// Joins the blocks from `at` on, each of which has its length before it, and moves `at` past them.
std::string gif_blocks(const EncodedImage& file, std::size_t& at) {
  std::string joined;
  while (at < file.bytes.size()) {
    const std::size_t size = file.little_endian(at++, 1);
    if (size == 0) break;
    joined += file.slice(at, size);
    at += size;
  }
  return joined;
}

/// LZW. Each code stands for a run of the output so far, so the table holds only places.
Pixels gif_indices(const EncodedImage& file, std::size_t at, std::size_t count) {
  constexpr std::uint32_t most_codes = 4096;
  const std::uint32_t least_width = file.little_endian(at++, 1) + 1;
  if (least_width < 2 || least_width > 12) file.fail_damaged();
  const std::uint32_t clear = 1U << (least_width - 1);
  struct Run {
    std::size_t start = 0;
    std::size_t size = 0;
  };
  std::vector<Run> runs;  // of the codes from clear + 2 on
  Run last;
  Pixels out;
  out.reserve(count + most_codes);
  std::uint32_t width = least_width;
  std::uint32_t bits = 0;
  std::uint32_t held = 0;
  for (const unsigned char byte : gif_blocks(file, at)) {
    bits |= std::uint32_t{byte} << held;
    for (held += 8; held >= width && out.size() < count;) {
      const std::uint32_t code = bits & ((1U << width) - 1);
      bits >>= width;
      held -= width;
      if (code == clear) {
        runs.clear();
        last = {};
        width = least_width;
        continue;
      }
      if (last.size > 0 && clear + 2 + runs.size() < most_codes)
        runs.push_back({last.start, last.size + 1});
      if (code == clear + 1 || code >= clear + 2 + runs.size()) file.fail_damaged();
      const Run run = code < clear ? Run{0, 1} : runs[code - clear - 2];
      last = {out.size(), run.size};
      for (std::size_t i = 0; i < run.size; ++i)
        out.push_back(code < clear ? static_cast<std::uint8_t>(code) : out[run.start + i]);
      if (clear + 2 + runs.size() >= 1U << width && width < 12) ++width;
    }
    if (out.size() >= count) return out;
  }
  file.fail_damaged();
}

/// The rows from the top, in the order that the file has them.
std::vector<int> gif_rows(int height, bool interlaced) {
  std::vector<int> rows;
  const auto add = [&](int first, int step) {
    for (int y = first; y < height; y += step) rows.push_back(y);
  };
  if (interlaced)
    add(0, 8), add(4, 8), add(2, 4), add(1, 2);
  else
    add(0, 1);
  return rows;
}

}  // namespace

StoredImage decode_gif(const EncodedImage& file) {
  const auto number = [&](std::size_t at, int size) {
    return static_cast<int>(file.little_endian(at, size));
  };
  std::array<std::array<std::uint8_t, 4>, 256> colours{};
  for (int i = 0; auto& colour : colours) {  // greys, should there be no table
    colour.fill(static_cast<std::uint8_t>(i++));
    colour[3] = 255;
  }
  std::size_t at = 13;
  const auto read_colours = [&](int flags) {
    for (int i = 0; (flags & 0x80) != 0 && i < 2 << (flags & 7); ++i, at += 3)
      std::ranges::copy(file.slice(at, 3), colours.at(i).begin());
  };
  read_colours(number(10, 1));
  // A background of 0 is what programs write when they mean none.
  auto background = colours.at(number(11, 1));
  if (number(11, 1) == 0) background = {};

  std::optional<std::uint8_t> clear_index;
  while (file.slice(at, 1) == "!") {
    const bool graphic_control = number(at + 1, 1) == 0xF9;
    at += 2;
    if (const std::string body = gif_blocks(file, at);
        graphic_control && body.size() >= 4 && (body[0] & 1) != 0)
      clear_index = body[3];
  }
  if (file.slice(at, 1) != ",") file.fail_damaged();
  const int left = number(at + 1, 2);
  const int top = number(at + 3, 2);
  const int width = number(at + 5, 2);
  const int height = number(at + 7, 2);
  const int flags = number(at + 9, 1);
  at += 10;
  read_colours(flags);
  if (clear_index) background = colours.at(*clear_index) = {};

  // A frame that overhangs the screen enlarges it.
  const ImageShape shape{4, std::max(number(8, 2), top + height),
                         std::max(number(6, 2), left + width)};
  file.check_size(shape.width, shape.height, 7, 2 * static_cast<double>(file.bytes.size()));
  const Pixels indices = gif_indices(file, at, static_cast<std::size_t>(width) * height);
  StoredImage image{Picture::black(shape), true};
  Pixels& pixels = image.picture.pixels;
  for (std::size_t i = 0; i < pixels.size(); i += 4) std::ranges::copy(background, &pixels[i]);
  auto index = indices.begin();
  for (const int y : gif_rows(height, (flags & 0x40) != 0))
    for (int x = 0; x < width; ++x)
      std::ranges::copy(colours[*index++],
                        &pixels[image_type(shape).index(0, top + y, left + x, 0)]);
  return image;
}

}  // namespace convlet
