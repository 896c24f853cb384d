// WebP, through libwebp. Of an animation, the first frame.
#include <webp/decode.h>

#include "app/formats/codecs.h"

namespace convlet {

StoredImage decode_webp(const EncodedImage& file) {
  const auto features_of = [&](std::string_view stream) {
    WebPBitstreamFeatures features{};
    if (WebPGetFeatures(reinterpret_cast<const std::uint8_t*>(stream.data()), stream.size(),
                        &features) != VP8_STATUS_OK)
      file.fail_damaged();
    return features;
  };
  const WebPBitstreamFeatures canvas = features_of(file.bytes);
  file.check_size(canvas.width, canvas.height, 9);  // a lossless stream is held whole as well
  StoredImage image{Picture::black({4, canvas.height, canvas.width}), true};

  std::string_view frame = canvas.has_animation != 0 ? "" : file.bytes;
  int left = 0;
  int top = 0;
  for (std::size_t at = 12; at + 8 <= file.bytes.size();) {
    constexpr std::size_t frame_header = 16;
    const std::string_view type = file.slice(at, 4);
    const std::string_view chunk = file.bytes.substr(at + 8, file.little_endian(at + 4, 4));
    if (type == "EXIF") image.orientation = exif_orientation(chunk);
    if (type == "ANMF" && frame.empty() && chunk.size() > frame_header) {
      left = 2 * static_cast<int>(file.little_endian(at + 8, 3));
      top = 2 * static_cast<int>(file.little_endian(at + 11, 3));
      frame = chunk.substr(frame_header);
    }
    at += 8 + chunk.size() + chunk.size() % 2;
  }

  const WebPBitstreamFeatures size = features_of(frame);
  if (left + size.width > canvas.width || top + size.height > canvas.height) file.fail_damaged();
  const std::span to = std::span(image.picture.pixels)
                           .subspan(image_type(image.picture.shape).index(0, top, left, 0));
  if (WebPDecodeRGBAInto(reinterpret_cast<const std::uint8_t*>(frame.data()), frame.size(),
                         to.data(), to.size(), 4 * canvas.width) == nullptr)
    file.fail_damaged();
  return image;
}

}  // namespace convlet
