#include "data/readers/pixel_values.h"

#include "runtime/system/fail.h"

namespace convlet {

void PixelRange::settle(const std::string& name, bool sixteen_bits, const Collector& collector) {
  constexpr double overshoot = 1.01;  // as resampling leaves it
  const double full = sixteen_bits || high_ > 255 * overshoot ? 65535 : high_ > overshoot ? 255 : 1;
  if (low_ < std::min(high_, 255.0) * (1 - overshoot) || high_ > 65535)
    fail(
        "{} has pixels from {:g} to {:g}; give them from 0 to 1 or from 0 to 255, and leave "
        "standardizing to {}",
        name, low_, high_, option("normalize", true));
  factor_ = 255 / full;
  collector.warn_if_faint(name, high_, full);
}

std::optional<ImageShape> shape_with(int values, std::optional<ImageShape> wanted) {
  for (const int channels : {1, 3})
    if (wanted && values == channels * wanted->height * wanted->width)
      return ImageShape{channels, wanted->height, wanted->width};
  for (const int channels : {1, 3})
    if (const int side = static_cast<int>(std::sqrt(values / channels));
        side > 0 && values == channels * side * side)
      return ImageShape{channels, side, side};
  return std::nullopt;
}

ImageShape shape_of_flat(const std::string& name, int values, const Collector& collector) {
  const std::optional<ImageShape> shape = shape_with(values, collector.options().shape);
  if (!shape)
    fail(
        "{} has {} pixels in a row, which make no square image; check its columns, or give their "
        "shape with {}",
        name, values, option("shape"));
  if (shape->channels == 3)
    collector.warn(
        fmt::format("{} is read as {}, with each pixel's red, green and blue side by side; check "
                    "that with `convlet data --preview`",
                    name, shape->to_string()));
  return *shape;
}

void interleave_channels(Picture& picture) {
  const std::size_t channels = picture.shape.channels;
  const Pixels planes = picture.pixels;
  const std::size_t area = planes.size() / channels;
  for (std::size_t c = 0; c < channels; ++c)
    for (std::size_t i = 0; i < area; ++i) picture.pixels[i * channels + c] = planes[c * area + i];
}

}  // namespace convlet
