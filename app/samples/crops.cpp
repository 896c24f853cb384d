#include "app/samples/crops.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace convlet {
namespace {

/// The median height and the median width.
ImageShape usual_shape(const Pictures& images) {
  std::vector<int> heights, widths;
  for (int i = 0; i < images.count(); ++i) {
    heights.push_back(images.shape_of(i).height);
    widths.push_back(images.shape_of(i).width);
  }
  std::ranges::sort(heights);
  std::ranges::sort(widths);
  return {images.shape_of(0).channels, heights[heights.size() / 2], widths[widths.size() / 2]};
}

/// A class's thickness is 2 · area / perimeter, which for a line is its width. A coarser mask
/// lowers its IoU by about 1 / thickness, so this is the harmonic mean over the classes.
double usual_thickness(const Pictures& masks) {
  std::vector<double> area(ignored_pixel + 1), perimeter(area.size());
  for (int i = 0; i < masks.count(); i += divide_up(masks.count(), 100)) {
    const auto [shape, pixels, dtype] = masks[i];
    for (std::size_t at = 0; at + shape.width < pixels.size(); ++at) {
      ++area[pixels[at]];
      for (const std::size_t next : {at + 1, at + shape.width})
        if (pixels[next] != pixels[at]) ++perimeter[pixels[at]], ++perimeter[pixels[next]];
    }
  }
  double classes = 0, sum = 0;
  for (int c = 0; c < ignored_pixel; ++c)
    if (area[c] > 0) ++classes, sum += perimeter[c] / (2 * area[c]);
  return sum > 0 ? classes / sum : HUGE_VAL;
}

}  // namespace

int mask_scale(const Dataset::Impl& data) {
  const LabelledImages& split = data.first_split();
  const ImageShape usual = usual_shape(split.whole);
  const double most =
      std::min(usual_thickness(split.masks) / 3.5, std::min(usual.height, usual.width) / 64.0);
  int scale = 1;
  while (scale < 8 && 2 * scale <= most) scale *= 2;
  return scale;
}

ImageShape default_crop(const Dataset::Impl& data) {
  const ImageShape usual = usual_shape(data.first_split().whole);
  const int scale = mask_scale(data);
  const int largest =
      std::array{96, 192, 256, 384}.at(std::countr_zero(static_cast<unsigned>(scale)));
  const auto side = [&](int whole) { return std::min(round_up(whole, 8 * scale), largest); };
  return {usual.channels, side(usual.height), side(usual.width)};
}

}  // namespace convlet
