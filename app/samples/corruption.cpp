#include "app/samples/corruption.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "data/pixel_types.h"
#include "runtime/graph/random.h"

namespace convlet {
namespace {

/// Calls change(values) with the pixels as floats, and clips the results to the range.
void change_as_floats(Picture& picture, const ValueRange& range, const auto& change) {
  with_values(picture.dtype, picture.pixels, [&]<class Value>(std::span<Value> pixels) {
    std::vector<float> values(pixels.begin(), pixels.end());
    change(values);
    std::ranges::transform(values, pixels.begin(), [&](double value) {
      return nearest_pixel<Value>(std::clamp(value, range.low, range.high));
    });
  });
}

/// A Gaussian filter along an axis that has `length` places, `step` values apart. The edges repeat.
void blur_along(std::vector<float>& values, int length, std::size_t step, double deviation) {
  const int radius = static_cast<int>(std::ceil(3 * deviation));
  std::vector<float> taps;
  float total = 0;
  for (int offset = -radius; offset <= radius; ++offset)
    total += taps.emplace_back(static_cast<float>(std::exp(-std::pow(offset / deviation, 2) / 2)));

  std::vector<float> blurred(values.size());
  for (std::size_t line = 0; line < values.size(); line += length * step)
    for (int place = 0; place < length; ++place)
      for (int offset = -radius; offset <= radius; ++offset) {
        const float* from = &values[line + std::clamp(place + offset, 0, length - 1) * step];
        const float tap = taps[offset + radius] / total;
        for (std::size_t i = 0; i < step; ++i) blurred[line + place * step + i] += tap * from[i];
      }
  values = std::move(blurred);
}

double signed_strength(const CorruptionSettings& settings) {
  return settings.image % 2 == 0 ? settings.strength : -settings.strength;
}

void blur_image(Picture& picture, const CorruptionSettings& settings) {
  const ImageShape shape = picture.shape;
  const double deviation = settings.strength * std::min(shape.height, shape.width);
  change_as_floats(picture, settings.range, [&](std::vector<float>& values) {
    const std::size_t channels = shape.channels;
    blur_along(values, shape.width, channels, deviation);
    blur_along(values, shape.height, channels * shape.width, deviation);
  });
}

void add_noise(Picture& picture, const CorruptionSettings& settings) {
  RandomStream random(settings.seed, RandomStream::Purpose::augment, ~0U, settings.image);
  const double deviation = settings.strength * (settings.range.high - settings.range.low);
  change_as_floats(picture, settings.range, [&](std::vector<float>& values) {
    for (std::size_t i = 0; i < values.size(); i += 2) {  // Box–Muller
      const double radius = deviation * std::sqrt(-2 * std::log(1 - random.uniform()));
      const auto angle = static_cast<float>(2 * std::numbers::pi * random.uniform());
      values[i] += static_cast<float>(radius * std::cos(angle));
      if (i + 1 < values.size()) values[i + 1] += static_cast<float>(radius * std::sin(angle));
    }
  });
}

void change_brightness(Picture& picture, const CorruptionSettings& settings) {
  const double offset = signed_strength(settings) * (settings.range.high - settings.range.low);
  change_as_floats(picture, settings.range, [&](std::vector<float>& values) {
    for (float& value : values) value += static_cast<float>(offset);
  });
}

void rotate_image(Picture& picture, const CorruptionSettings& settings) {
  warp(Pixels(picture.pixels), picture.shape, {.degrees = signed_strength(settings)},
       picture.pixels, picture.dtype);
}

}  // namespace

ValueRange ValueRange::of(const Selection& images) {
  ValueRange range{INFINITY, -INFINITY};
  for (const int index : images.indices) {
    const Pixels pixels = images.from->images[index];
    with_values(images.from->images.dtype(), pixels, [&](auto values) {
      const auto [low, high] = std::ranges::minmax(values);
      range = {std::min<double>(range.low, low), std::max<double>(range.high, high)};
    });
  }
  return range;
}

const std::array<Corruption, 4> corruptions{
    {{"blur", {0.01, 0.02, 0.04, 0.08}, blur_image},
     {"noise", {0.04, 0.08, 0.16, 0.32}, add_noise},
     {"brightness", {0.05, 0.1, 0.2, 0.4}, change_brightness},
     {"rotation", {5, 10, 20, 40}, rotate_image}}};

}  // namespace convlet
