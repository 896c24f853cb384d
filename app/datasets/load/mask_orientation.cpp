#include "app/datasets/load/mask_orientation.h"

#include <cmath>

#include "data/pixel_types.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

/// The sum of the image's differences between neighbouring pixels of different classes.
double contrast_at_borders(const Picture& image, const Picture& mask) {
  const std::size_t width = image.shape.width, channels = image.shape.channels;
  double sum = 0;
  with_values(image.dtype, image.pixels, [&](auto values) {
    for (std::size_t i = 0; i + width < mask.pixels.size(); ++i)
      for (const std::size_t next : {(i + 1) % width > 0 ? i + 1 : i, i + width})
        for (std::size_t c = 0; c < channels && mask.pixels[i] != mask.pixels[next]; ++c)
          sum += std::abs(1.0 * values[i * channels + c] - values[next * channels + c]);
  });
  return sum;
}

}  // namespace

void check_masks_are_upright(const Dataset::Impl& data,
                             const std::map<std::string, int>& orientations) {
  double sum = 0, count = 0, highest = 0;
  std::string worst;
  for (const LabelledImages& split : data.splits)
    for (int i = 0; i < split.masks.count() && !split.names.empty(); ++i) {
      const auto turned = orientations.find(split.names[i]);
      if (turned == orientations.end()) continue;
      Picture mask = split.masks[i];
      // The size of this mask proves that the masks were drawn on upright images.
      if (Turn(turned->second).swaps_axes && mask.shape.height != mask.shape.width) return;
      const Picture thumbnail{split.images.shape(), split.images[i], split.images.dtype()};
      convert(mask, {1, thumbnail.shape.height, thumbnail.shape.width}, Resize::stretch,
              Resample::nearest);
      const double as_given = contrast_at_borders(thumbnail, mask);
      turn_upright(mask, turned->second);
      const double gain =
          std::log((contrast_at_borders(thumbnail, mask) + 1e-9) / (as_given + 1e-9));
      sum += gain, ++count;
      if (gain > highest) highest = gain, worst = turned->first;
    }
  // gain = log(contrast with the mask turned / contrast as given). Its standard deviation is about
  // 0.4 for cars or roads in CamVid, so the limit is one standard deviation of the sum.
  if (sum > 0.4 * std::sqrt(count))
    fail(
        "{} is turned upright by its EXIF orientation, but its mask seems to be drawn on the "
        "unturned pixels; save such images without an orientation, the same way up as their masks",
        worst);
}

}  // namespace convlet
