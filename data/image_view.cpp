#include "data/image_view.h"

#include <cmath>
#include <cstring>

#include "runtime/system/fail.h"

namespace convlet {
namespace {

template <std::size_t Bytes>
void interleave(const std::uint8_t* from, const TensorType& image, std::span<std::uint8_t> to) {
  const std::size_t area = image.rows();
  for (std::size_t start = 0; start < to.size(); start += Bytes * image.size())
    for (int c = 0; c < image.c; ++c)
      for (std::size_t pixel = 0; pixel < area; ++pixel, from += Bytes)
        std::memcpy(&to[start + Bytes * (pixel * image.c + c)], from, Bytes);
}

}  // namespace

void check_view(const ImageView& view) {
  const auto [channels, height, width] = view.shape;
  if (std::min({channels, height, width}) < 1 || 1.0 * channels * height * width > max_image_values)
    fail("images cannot be {}; they need 1 to {} values", view.shape.to_string(), max_image_values);
  if (view.count > max_images)
    fail("there are {} images, past the limit of {}; use a part of them", view.count, max_images);
  if (view.pixels == nullptr && view.count > 0)
    fail("the view of {} images has no pixels; set its pointer", view.count);
  if (view.type != PixelType::float32) return;
  const std::size_t size = image_type(view.shape).size();
  const std::span values(static_cast<const float*>(view.pixels), view.count * size);
  if (const auto bad = std::ranges::find_if(values, [](float x) { return !std::isfinite(x); });
      bad != values.end())
    fail("image {} holds a value that is not finite; repair or remove it",
         (bad - values.begin()) / size);
}

std::span<const std::uint8_t> pixels_of(const ImageView& view, std::size_t first, std::size_t count,
                                        Pixels& scratch) {
  const TensorType image = image_type(view.shape);
  const std::size_t width = bytes_of(dtype_of(view.type));
  const std::size_t image_bytes = width * image.size();
  const auto* from = static_cast<const std::uint8_t*>(view.pixels) + first * image_bytes;
  if (!view.channels_first || image.c == 1 || image.rows() == 1) return {from, count * image_bytes};
  scratch.resize(count * image_bytes);
  (width == 1 ? interleave<1> : width == 2 ? interleave<2> : interleave<4>)(from, image, scratch);
  return scratch;
}

}  // namespace convlet
