#include "data/statistics.h"

#include <array>
#include <cmath>
#include <numeric>

namespace convlet {
namespace {

constexpr double dark = 0.25;
constexpr double light = 0.75;

double edge_brightness(std::span<const std::uint8_t> image, ImageShape shape) {
  const TensorType type = image_type(shape);
  double sum = 0;
  for (int c = 0; c < type.c; ++c) {
    for (int x = 0; x < type.w; ++x)
      sum += image[type.index(0, 0, x, c)] + image[type.index(0, type.h - 1, x, c)];
    for (int y = 0; y < type.h; ++y)
      sum += image[type.index(0, y, 0, c)] + image[type.index(0, y, type.w - 1, c)];
  }
  return sum / (2.0 * 255 * type.c * (type.h + type.w));
}

}  // namespace

Normalization normalization_of(const Images& images) {
  const std::size_t channels = images.shape().channels;
  std::vector<std::uint64_t> sums(channels);
  std::vector<std::uint64_t> squares(channels);
  images.in_blocks([&](std::size_t /*offset*/, std::span<const std::uint8_t> pixels) {
    for (std::size_t c = 0; c < channels; ++c)
      for (std::size_t i = c; i < pixels.size(); i += channels) {
        sums[c] += pixels[i];
        squares[c] += std::uint64_t{pixels[i]} * pixels[i];
      }
  });
  Normalization result = Normalization().for_channels(images.shape().channels);
  const double count = 1.0 * images.count() * images.shape().height * images.shape().width;
  for (std::size_t c = 0; c < channels && count > 0; ++c) {
    const double mean = sums[c] / count;
    const double variance = squares[c] / count - mean * mean;
    result.mean[c] = static_cast<float>(mean / 255);
    if (variance > 1e-6) result.deviation[c] = static_cast<float>(std::sqrt(variance) / 255);
  }
  return result;
}

Background usual_background(const Images& images) {
  double seen = 0;
  double darks = 0;
  double lights = 0;
  for (int i = 0; i < images.count(); i += divide_up(images.count(), 500), ++seen) {
    const double brightness = edge_brightness(images[i], images.shape());
    darks += brightness < dark ? 1 : 0;
    lights += brightness > light ? 1 : 0;
  }
  return darks > 0.9 * seen    ? Background::dark
         : lights > 0.9 * seen ? Background::light
                               : Background::mixed;
}

bool has_opposite_background(std::span<const std::uint8_t> image, ImageShape shape,
                             Background usual) {
  if (usual == Background::mixed) return false;
  // Paper may be any grey, so it is held against the whole image, which has the ink too.
  const double edge = edge_brightness(image, shape);
  const double whole = std::accumulate(image.begin(), image.end(), 0.0) / 255 / image.size();
  return usual == Background::dark ? edge > dark && edge >= whole : edge < light && edge <= whole;
}

void blacken_paper(std::span<std::uint8_t> image, ImageShape shape) {
  constexpr double nearly_black = 0.1;
  const double edge = edge_brightness(image, shape);
  const double paper = 255 * edge;
  const double ink = std::ranges::max(image);
  if (edge < nearly_black || ink < paper + 16 ||
      has_opposite_background(image, shape, Background::dark))
    return;
  for (std::uint8_t& value : image)
    value = std::lround(255 * std::max(0.0, value - paper) / (ink - paper));
}

}  // namespace convlet
