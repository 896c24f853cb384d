// The first frame of a GIF, through giflib. stb_image rejects streams that continue with a full
// code table or lack the first clear code, and swaps the background's red and blue.
#include <gif_lib.h>

#include <array>
#include <memory>

#include "app/formats/codecs.h"

namespace convlet {
namespace {

int read_gif_bytes(GifFileType* gif, GifByteType* to, int size) {
  auto& rest = *static_cast<std::string_view*>(gif->UserData);
  if (rest.empty()) rest = {"\0", 1};  // some writers leave out the empty block that ends a frame
  const std::size_t count = rest.copy(reinterpret_cast<char*>(to), size);
  rest.remove_prefix(count);
  return static_cast<int>(count);
}

}  // namespace

StoredImage decode_gif(const EncodedImage& file) {
  const auto check = [&](int result) {
    if (result != GIF_OK) file.fail_damaged();
  };
  std::string_view rest = file.bytes;
  const std::unique_ptr<GifFileType, void (*)(GifFileType*)> gif(
      DGifOpen(&rest, read_gif_bytes, nullptr), [](GifFileType* g) { DGifCloseFile(g, nullptr); });
  if (!gif) file.fail_damaged();

  GraphicsControlBlock control{};
  control.TransparentColor = NO_TRANSPARENT_COLOR;
  GifRecordType record{};
  while (check(DGifGetRecordType(gif.get(), &record)), record == EXTENSION_RECORD_TYPE) {
    int code = 0;
    GifByteType* block = nullptr;  // starts with its length
    check(DGifGetExtension(gif.get(), &code, &block));
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr && block[0] >= 4)
      DGifExtensionToGCB(4, block + 1, &control);
    while (block != nullptr) check(DGifGetExtensionNext(gif.get(), &block));
  }
  if (record != IMAGE_DESC_RECORD_TYPE) file.fail_damaged();
  check(DGifGetImageDesc(gif.get()));
  const GifImageDesc& frame = gif->Image;
  if (frame.Width == 0 || frame.Height == 0) file.fail_damaged();

  std::array<std::array<std::uint8_t, 4>, 256> colours{};
  for (std::uint8_t i = 0; auto& colour : colours) colour = {i, i, i, 255}, ++i;  // if no table
  const auto take_colours = [&](const ColorMapObject* table) {
    for (int i = 0; table != nullptr && i < table->ColorCount; ++i)
      colours.at(i) = {table->Colors[i].Red, table->Colors[i].Green, table->Colors[i].Blue, 255};
  };
  take_colours(gif->SColorMap);
  // Programs write a background index of 0 when they mean none.
  auto background = colours.at(gif->SBackGroundColor);
  if (gif->SBackGroundColor == 0) background = {};
  take_colours(frame.ColorMap);
  if (control.TransparentColor >= 0) background = colours.at(control.TransparentColor) = {};

  // A frame that overhangs the screen enlarges it.
  const ImageShape shape{4, std::max(gif->SHeight, frame.Top + frame.Height),
                         std::max(gif->SWidth, frame.Left + frame.Width)};
  file.check_size(shape.width, shape.height, 7);
  StoredImage image{Picture::black(shape), true};
  Pixels& pixels = image.picture.pixels;
  for (std::size_t i = 0; i < pixels.size(); i += 4) std::ranges::copy(background, &pixels[i]);
  Pixels row(frame.Width);
  const auto read_rows = [&](int first, int step) {
    for (int y = first; y < frame.Height; y += step) {
      check(DGifGetLine(gif.get(), row.data(), frame.Width));
      for (int x = 0; x < frame.Width; ++x)
        std::ranges::copy(colours[row[x]],
                          &pixels[image_type(shape).index(0, frame.Top + y, frame.Left + x, 0)]);
    }
  };
  if (frame.Interlace)
    read_rows(0, 8), read_rows(4, 8), read_rows(2, 4), read_rows(1, 2);
  else
    read_rows(0, 1);
  return image;
}

}  // namespace convlet
