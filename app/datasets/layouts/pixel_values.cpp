#include "app/datasets/layouts/pixel_values.h"

#include <cmath>

#include "runtime/system/fail.h"

namespace convlet {

std::optional<ImageShape> shape_with(int values, std::optional<ImageShape> wanted) {
  if (wanted && values == image_type(*wanted).size()) return wanted;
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
  if (shape->channels == 3 && shape->height * shape->width > 1)
    collector.warn(
        fmt::format("{} is read as {}, with each pixel's red, green and blue side by side; check "
                    "that with `convlet data --preview`",
                    name, shape->to_string()));
  return *shape;
}

}  // namespace convlet
